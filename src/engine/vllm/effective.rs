//! What vLLM makes of a pair.

use super::lengths::{ShortLimit, draft_limit, served_length, short_limit};

use super::{flags, releases};
use crate::checkpoint::{Kind, Names, TapHead, TapList};
use crate::engine::Release;
use crate::engine::effective::{self, BySide, Effective, captured, side_if};
use crate::engine::models::{Models, revision_of, scheme_of};
use crate::pair::{Method, Pair, Reference, TreeShape};

const MOST_TOKENS: usize = 64;

pub fn spelling(method: Method) -> &'static str {
    match method {
        Method::Eagle => "eagle",
        Method::Eagle3 => "eagle3",
        Method::Standalone => "draft_model",
        Method::Nextn => "mtp",
        Method::Dflash => "dflash",
    }
}

pub(super) fn effective(release: &Release, models: Models) -> Effective {
    let (flags, pair, draft) = (&release.flags, models.pair, models.draft);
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
        && models.is_bfloat16_dflash();
    let quantisation =
        (flags.text("--quantization").map(str::to_owned)).or(scheme_of(models.target_files));
    let inherited = quantisation.clone().filter(|_| pair.draft.is_none());
    let is_own = |tensor: &str| !draft.is_head() || models.draft_ships(tensor);
    let served = served_length(release, models.target);
    Effective {
        release: release.applied(),
        method: method(release, models).0,
        worker: if is_v2(release, models) { "V2" } else { "V1" }.to_owned(),
        tree: tree(release, models),
        taps: (draft.tap_head()).map_or_else(Vec::new, |head| taps(release, models, head)),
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
            target: revision_of(&pair.target),
            draft: match &pair.draft {
                // The target's repository is opened a second time, at the JSON's revision alone.
                None if pair.is_launch_line => {
                    revision_of(&pair.target).map(|_| text("revision").unwrap_or("main".to_owned()))
                }
                _ => revision_of(models.draft_reference()),
            },
        },
        embedding: side_if(is_own(&draft.names.embedding())),
        head: side_if(is_own(Names::HEAD)),
        tokenizer: flags.text("--tokenizer").unwrap_or("target").to_owned(),
    }
}

/// Whether the pair's engine translates a STANDALONE draft's token ids into the target's.
pub fn maps_token_ids(pair: &Pair) -> bool {
    const KEY: &str = "use_heterogeneous_vocab";
    let release = Release::named_by(pair);
    release.is_some_and(|release| {
        release.can("key", KEY)
            && flags::config(&release.flags)
                .get(KEY)
                .is_some_and(|on| on == true)
    })
}

/// Whether the line serves a speculator itself, whose config then gives the target and the method.
pub fn is_shorthand(release: &Release, models: Models) -> bool {
    let names_a_draft = flags::config(&release.flags).contains_key("model");
    models.pair.is_launch_line && models.is_speculators() && !names_a_draft
}

/// The method that vLLM settles on, and the part of the draft's name that decided it, if one did.
pub fn method(release: &Release, models: Models) -> (String, Option<&'static str>) {
    let config = flags::config(&release.flags);
    let pair = models.pair;
    let typed = config.get("method").and_then(|name| name.as_str());
    let explicit = match (pair.intent.method, typed) {
        (Some(method), _) => Some(spelling(method)),
        (None, Some(other)) => return (other.to_owned(), None),
        // Only a launch line can really leave the method out.
        (None, None) => (!pair.is_launch_line || is_shorthand(release, models))
            .then(|| spelling(models.draft.method())),
    };
    let yields = matches!(explicit, Some("draft_model" | "mtp"))
        && release.has(releases::NAME_OVERRIDES_METHOD);
    if let Some(method) = explicit.filter(|_| !yields) {
        return (method.to_owned(), None);
    }
    let class = models.draft_files.architecture().unwrap_or_default();
    let is_known_dflash = models.draft.dflash().is_some()
        && (models.is_speculators() || release.can("dflash", class));
    if is_known_dflash && release.has(releases::CLASS_DECLARES_DFLASH) {
        return ("dflash".to_owned(), None);
    }
    let name = match models.draft_reference() {
        Reference::Hub { repo, .. } => repo.to_string().to_lowercase(),
        Reference::Folder { name, .. } => name.to_lowercase(),
    };
    let mut marks = releases::NAME_MARKS.into_iter();
    match marks.find(|(mark, _, from)| release.version >= *from && name.contains(mark)) {
        Some((mark, method, _)) => (method.to_owned(), Some(mark)),
        None if matches!(models.draft.kind, Kind::Mtp(_)) => ("mtp".to_owned(), None),
        None => (explicit.unwrap_or("draft_model").to_owned(), None),
    }
}

pub(super) fn is_v2(release: &Release, models: Models) -> bool {
    let (target, class) = (models.target, models.target_class());
    let is_llama = ["LlamaForCausalLM", "MistralForCausalLM"].contains(&class);
    let is_qwen3 = class == "Qwen3ForCausalLM";
    let sparse_keys = [
        "num_experts",
        "n_routed_experts",
        "num_local_experts",
        "linear_num_key_heads",
    ];
    let is_dense = sparse_keys
        .iter()
        .all(|key| target.sizes.index(key).unwrap_or(0) == 0);
    let by_default = release.has(match () {
        () if !models.draft.is_head() => releases::V2_FOR_DRAFT_MODEL,
        () if is_qwen3 && !target.quantised => releases::V2_FOR_PLAIN_QWEN3,
        () if is_llama && !target.quantised => releases::V2_FOR_PLAIN_LLAMA,
        () if is_qwen3 || is_llama => releases::V2_FOR_QUANTISED_LLAMA,
        () if is_dense => releases::V2_FOR_DENSE,
        () => releases::V2_FOR_ALL,
    });
    release.has(releases::V2_ONLY)
        || (release.flags.switch("VLLM_USE_V2_MODEL_RUNNER")).unwrap_or(by_default)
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
        return None;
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
    match tap_list(release, models, head) {
        Some((list, offset)) => list.shifted(offset),
        None => head.default_taps.on(models.target.layers),
    }
}

fn taps(release: &Release, models: Models, head: &TapHead) -> Vec<i64> {
    let lacks_the_last_output = models.target.sizes.get("kv_lora_rank").is_some()
        && !release.has(releases::DEEPSEEK_GIVES_THE_LAST_OUTPUT);
    let highest = models.target.layers as i64 - i64::from(lacks_the_last_output);
    captured(asked_taps(release, models, head), highest)
}
