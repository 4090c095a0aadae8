//! What vLLM makes of a pair.

use super::lengths::{ShortLimit, draft_limit, served_length, short_limit};

use super::method::{self, is_shorthand};
use super::runner::is_v2;
use super::{flags, releases};
use crate::checkpoint::block::Place;
use crate::checkpoint::{DefaultTaps, Names, TapHead, TapList};
use crate::engine::Release;
use crate::engine::effective::{self, BySide, Effective, captured, side_if};
use crate::engine::models::{Models, revision_of, scheme_of};
use crate::pair::{Method, TreeShape};

const MOST_TOKENS: usize = 64;

pub(super) fn effective(release: &Release, models: Models) -> Effective {
    let flags = &release.flags;
    let pair = models.pair;
    let draft = models.draft;
    let config = flags::config(flags);
    let text = |key: &str| Some(config.get(key)?.as_str()?.to_owned());
    let dtype = effective::dtype(
        flags.text("--dtype"),
        models.target_files,
        models.target,
        "bfloat16",
    );
    let keeps_bfloat16 = release.has(releases::KEEPS_DFLASH_IN_BFLOAT16)
        && dtype == "float16"
        && draft.method() == Method::Dflash
        && models.overflows_in_float16();
    let quantisation = flags
        .text("--quantization")
        .map(str::to_owned)
        .or(scheme_of(models.target_files));
    let inherited = quantisation.clone().filter(|_| pair.draft.is_none());
    let is_own = |tensor: &str| !draft.is_head() || models.draft_ships(tensor);
    let served = served_length(release, models.target);
    Effective {
        release: release.applied(),
        method: method::settled(release, models).0,
        worker: if is_v2(release, models) { "V2" } else { "V1" }.to_owned(),
        tree: tree(release, models),
        taps: draft
            .tap_head()
            .map_or_else(Vec::new, |head| taps(release, models, head)),
        dtype: BySide {
            target: dtype.clone(),
            draft: if keeps_bfloat16 {
                "bfloat16".to_owned()
            } else {
                dtype
            },
        },
        context_length: match (
            short_limit(release, models),
            served,
            draft_limit(release, draft),
        ) {
            (ShortLimit::LowersTheServers, Some(served), Some(limit)) => Some(served.min(limit)),
            _ => served,
        },
        quantisation: BySide {
            target: quantisation,
            draft: text("quantization")
                .or(inherited)
                .or(scheme_of(models.draft_files)),
        },
        revision: BySide {
            target: revision_of(pair.served_target()),
            draft: match &pair.draft {
                // The target's repository is opened a second time, at the JSON's revision alone.
                None if pair.is_launch_line => revision_of(pair.served_target())
                    .map(|_| text("revision").unwrap_or("main".to_owned())),
                _ => revision_of(models.draft_reference()),
            },
        },
        embedding: side_if(is_own(&draft.names.embedding()) && draft.assistant().is_none()),
        head: side_if(is_own(Names::HEAD) || draft.assistant().is_some()),
        tokenizer: flags.text("--tokenizer").unwrap_or("target").to_owned(),
    }
}

/// vLLM drafts one chain, and has no default for its length.
fn tree(release: &Release, models: Models) -> Option<TreeShape> {
    let mut declared = models.pair.intent.tree;
    if is_shorthand(release, models) && declared.is_empty() {
        let config = models
            .draft_files
            .config
            .as_ref()?
            .get("speculators_config")?;
        let tokens = config
            .pointer("/proposal_methods/0/speculative_tokens")?
            .as_u64()?;
        declared.steps = Some(
            usize::try_from(tokens)
                .ok()
                .filter(|n| (1..=MOST_TOKENS).contains(n))?,
        );
    }
    if models.pair.is_launch_line && declared.steps.is_none() {
        declared.draft_tokens = Some(default_block(release, models)? + 1);
    }
    Some(match models.draft.dflash() {
        Some(dflash) => dflash.tree(declared),
        None => TreeShape {
            topk: 1,
            ..declared.shape()
        }
        .effective(),
    })
}

/// The tokens that DSpark drafts where a launch line gives no number.
fn default_block(release: &Release, models: Models) -> Option<usize> {
    let draft = models.draft.dflash()?;
    let mut stated = draft.keys.all("block_size dspark_block_size");
    let has_one = draft.method() == Method::Dspark
        && release.has(releases::DSPARK_HAS_A_DEFAULT_LENGTH)
        && stated.any(|key| key.place != Place::Nested);
    has_one.then_some(draft.block_size)
}

/// The list in the draft's config that vLLM reads, and what it adds to the ids.
pub fn tap_list<'a>(
    release: &Release,
    models: Models,
    head: &'a TapHead,
) -> Option<(&'a TapList, i64)> {
    let mut keys = vec![(TapList::TOP, 0)];
    if models.is_speculators() {
        keys.extend(
            models
                .draft
                .dflash()
                .map(|_| ("aux_hidden_state_layer_ids", 0)),
        );
    } else if is_v2(release, models) {
        let known = releases::V2_TAP_KEYS
            .into_iter()
            .filter(|(.., from)| release.version >= *from);
        keys.extend(known.map(|(key, offset, _)| (key, offset)));
    } else {
        let offset = release.has(releases::V1_ADDS_ONE_TO_DFLASH_IDS).into();
        keys.push(("dflash_config.target_layer_ids", offset));
        keys.extend(
            release
                .has(releases::NESTED_IDS)
                .then_some((TapList::NESTED, 0)),
        );
    }
    keys.into_iter()
        .find_map(|(key, offset)| Some((head.list(key)?, offset)))
}

/// The taps that vLLM asks the target for, some of which it may not have.
pub fn asked_taps(release: &Release, models: Models, head: &TapHead) -> Vec<i64> {
    if models
        .draft
        .dflash()
        .is_some_and(|draft| draft.is_in_its_target)
    {
        return head.taps(models.target.layers);
    }
    match tap_list(release, models, head) {
        Some((list, offset)) => list.shifted(offset),
        // The target has one default, whatever the draft's method.
        None if models.draft.dflash().is_some() => DefaultTaps::Eagle3.on(models.target.layers),
        None => head.default_taps.on(models.target.layers),
    }
}

fn taps(release: &Release, models: Models, head: &TapHead) -> Vec<i64> {
    let lacks_the_last_output = models.target.sizes.get("kv_lora_rank").is_some()
        && !release.has(releases::DEEPSEEK_GIVES_THE_LAST_OUTPUT);
    let highest = models.target.layers as i64 - i64::from(lacks_the_last_output);
    captured(asked_taps(release, models, head), highest)
}
