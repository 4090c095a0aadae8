//! What SGLang makes of a pair.

use serde_json::Value;

use super::flags::{
    ADAPTIVE, ALGORITHM, BLOCK_SIZE, DRAFT_QUANTIZATION, DSPARK_BLOCK_SIZE, OVERRIDES, SPEC_V2,
};
use super::{flags, releases};
use crate::checkpoint::{DefaultTaps, Kind, Model, Names, TapHead, TapList};
use crate::engine::Release;
use crate::engine::effective::{self, BySide, Effective, captured, side_if};
use crate::engine::models::{Models, revision_of, scheme_of};
use crate::pair::{Method, Reference, TreeShape};

/// Targets that are built on DeepSeek's model code.
const DEEPSEEK_FAMILY: [&str; 7] = [
    "DeepseekV2",
    "DeepseekV3",
    "GlmMoeDsa",
    "Glm4MoeLite",
    "MistralLarge3",
    "MistralLarge4",
    "KimiK25",
];
/// Targets that capture a block draft's states after each layer, and so after the last too.
const BLOCKS_READ_OUTPUTS: [&str; 4] = ["DeepseekV4", "Ernie5_5", "KimiK3", "KimiLinear"];
const LENGTH_KEYS: [&str; 5] = [
    "max_sequence_length",
    "seq_length",
    "max_seq_len",
    "model_max_length",
    "max_position_embeddings",
];

pub fn begins_with_any(class: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|start| class.starts_with(start))
}

pub fn is_deepseek(models: Models) -> bool {
    begins_with_any(models.target_class(), &DEEPSEEK_FAMILY)
}

pub(super) fn effective(release: &Release, models: Models) -> Effective {
    let flags = &release.flags;
    let pair = models.pair;
    let draft = models.draft;
    let method = match (pair.intent.method, flags.text(ALGORITHM)) {
        (None, Some(other)) => other.to_uppercase(),
        (None | Some(Method::Eagle | Method::Nextn), _) if draft.assistant().is_some() => {
            flags::FROZEN_KV.to_owned()
        }
        (declared, _) => declared
            .unwrap_or(draft.method())
            .to_string()
            .replace("NEXTN", "EAGLE"),
    };
    // For these targets SGLang sets `--dtype` itself, and so for the draft too.
    let is_mxfp4 = scheme_of(models.target_files).is_some_and(|scheme| scheme == "mxfp4");
    let is_forced = (is_mxfp4 && models.target_class().starts_with("GptOss"))
        || begins_with_any(models.target_class(), &["MistralLarge3", "Pixtral"]);
    let shared = if is_forced {
        Some("bfloat16")
    } else {
        flags.text("--dtype")
    };
    let dtype = |files, model| effective::dtype(shared, files, model, "float16");
    let is_whole = !draft.is_head();
    let borrows_head = draft.eagle3().is_none_or(|_| borrows_head(models));
    let has_its_own_hidden_size = draft
        .eagle3()
        .is_some_and(|head| head.target_hidden_size != draft.hidden);
    let flagged = flags.text("--quantization").map(str::to_owned);
    Effective {
        release: release.applied(),
        method,
        worker: if is_v2(release, models) { "V2" } else { "V1" }.to_owned(),
        tree: tree(release, models),
        taps: draft
            .tap_head()
            .map_or_else(Vec::new, |head| taps(release, models, head)),
        dtype: BySide {
            target: dtype(models.target_files, models.target),
            draft: dtype(models.draft_files, draft),
        },
        context_length: flags::context_length(flags)
            .or_else(|| derived_length(release, models.target).map(|(length, _)| length)),
        quantisation: BySide {
            target: flagged.or(scheme_of(models.target_files)),
            draft: scheme_of(models.draft_files)
                .or(imposed_quantisation(release).map(str::to_owned)),
        },
        revision: BySide {
            target: revision_of(pair.served_target()),
            draft: draft_revision(release, models),
        },
        embedding: side_if(is_whole || (has_its_own_hidden_size && !borrows_head)),
        head: side_if(is_whole || draft.assistant().is_some() || !(borrows_head || draft.tied)),
        tokenizer: flags
            .text("--tokenizer-path")
            .unwrap_or("target")
            .to_owned(),
    }
}

/// Only a config with no `draft_vocab_size` gets the target's head; a missing tensor does not.
fn borrows_head(models: Models) -> bool {
    models
        .draft_files
        .config
        .as_ref()
        .is_none_or(|c| c.get("draft_vocab_size").is_none())
}

pub fn overwrites_head(models: Models) -> bool {
    models.draft.eagle3().is_some() && borrows_head(models) && models.draft_ships(Names::HEAD)
}

fn is_v2(release: &Release, models: Models) -> bool {
    let flags = &release.flags;
    let choice = release.flags.switch(SPEC_V2);
    // Only a topk that is typed makes it fall back.
    let asks_for_a_tree = models.pair.intent.tree.topk > Some(1);
    let falls_back = asks_for_a_tree || flags.has("--disable-overlap-schedule");
    let may_choose = match models.draft.method() {
        Method::Eagle3 => release.has(releases::V2_FOR_EAGLE3),
        Method::Standalone => release.has(releases::V2_FOR_STANDALONE),
        _ => true,
    };
    release.has(releases::V2_ONLY)
        || (release.has(releases::V2_BY_DEFAULT) && choice != Some(false) && !falls_back)
        || (release.has(releases::V2_BY_CHOICE) && choice == Some(true) && may_choose)
}

/// Whether adaptive steps are asked for, and stay on with this `topk`.
pub fn adapts(release: &Release, models: Models, topk: Option<usize>) -> bool {
    let flags = &release.flags;
    let has_a_rival = flags::attention_groups(flags).is_some()
        || flags.has(flags::MULTI_LAYER)
        || flags.has("--enable-two-batch-overlap");
    let is_eagle = !matches!(
        models.draft.method(),
        Method::Standalone | Method::Dflash | Method::Dspark
    );
    let is_chain = topk.map_or(release.has(releases::ADAPTIVE_CHOOSES_A_CHAIN), |k| k == 1);
    flags.has(ADAPTIVE) && is_eagle && is_chain && !has_a_rival
}

fn tree(release: &Release, models: Models) -> Option<TreeShape> {
    let declared = models.pair.intent.tree;
    let shape = |steps, topk, draft_tokens| TreeShape {
        steps,
        topk,
        draft_tokens,
    };
    if let Kind::Dflash(dflash) = &models.draft.kind {
        let size = |flag| release.flags.number::<usize>(flag);
        let block = match dflash.method() {
            Method::Dspark => size(DSPARK_BLOCK_SIZE)
                .unwrap_or(dflash.block_size)
                .saturating_add(1),
            _ => size(BLOCK_SIZE).unwrap_or(dflash.block_size),
        };
        return Some(shape(1, 1, declared.draft_tokens.unwrap_or(block)));
    }
    if release.has(releases::ADAPTIVE_CHOOSES_A_CHAIN) && adapts(release, models, declared.topk) {
        return Some(shape(declared.steps.unwrap_or(3), 1, 0).effective());
    }
    let class = models.target_class();
    let is_one_step = release.has(releases::ONE_STEP_FOR_ERNIE_5_5)
        && class == "Ernie5_5_MoeForCausalLM"
        && models.draft.is_head();
    let mut chains = releases::CHAIN_BY_DEFAULT.iter();
    let is_chain = models.draft.method() == Method::Standalone
        || chains
            .any(|(classes, from)| release.version >= *from && begins_with_any(class, classes))
        || (release.has(releases::CHAIN_FOR_THE_REST)
            && !begins_with_any(class, &["LlamaForCausalLM", "Grok1"]));
    match (declared.steps, declared.topk, declared.draft_tokens) {
        (None, None, None) if is_one_step => Some(shape(1, 1, 2)),
        (None, None, None) if is_chain => Some(shape(3, 1, 4)),
        (None, None, None) => Some(shape(5, 4, 8)),
        (Some(steps), Some(1), _) => Some(shape(steps, 1, 0).effective()),
        (Some(steps), Some(topk), Some(tokens)) => Some(shape(steps, topk, tokens)),
        _ => None,
    }
}

/// The list in the draft's config that SGLang reads.
pub fn tap_list<'a>(models: Models, head: &'a TapHead) -> Option<&'a TapList> {
    match models.draft.dflash() {
        Some(_) => head
            .list("dflash_config.target_layer_ids")
            .or(head.list("target_layer_ids")),
        None => head.list(TapList::NESTED),
    }
}

/// The taps that SGLang asks the target for, some of which it may not have.
pub fn asked_taps(release: &Release, models: Models, head: &TapHead) -> Vec<i64> {
    if models
        .draft
        .dflash()
        .is_some_and(|draft| draft.is_in_its_target)
    {
        return head.taps(models.target.layers);
    }
    let class = models.target_class();
    let layers = models.target.layers;
    let translated = head.list("aux_hidden_state_layer_ids").filter(|_| {
        models.draft.method() == Method::Dspark && release.has(releases::DSPARK_SPECULATORS)
    });
    if let Some(list) = translated.filter(|_| models.is_speculators()) {
        return list.written.clone();
    }
    let Some(list) = tap_list(models, head) else {
        let is_shifted = head.default_taps == DefaultTaps::Eagle3 && class.starts_with("MiniMaxM3");
        let default = head.default_taps.on(layers).into_iter();
        return default.map(|tap| tap + i64::from(is_shifted)).collect();
    };
    let as_written = if models.draft.dflash().is_some() {
        class.starts_with("Qwen3_5")
            && class.ends_with("ForCausalLM")
            && release.has(releases::QWEN_TEXT_DFLASH_IDS_AS_WRITTEN)
    } else if is_deepseek(models) {
        release.has(releases::DEEPSEEK_IDS_AS_WRITTEN) && list.written[0] != 1
    } else {
        class.starts_with("GptOss")
            && release.has(releases::GPT_OSS_IDS_AS_WRITTEN)
            && list.written.iter().max() == Some(&(layers as i64))
    };
    list.shifted((!as_written).into())
}

fn taps(release: &Release, models: Models, head: &TapHead) -> Vec<i64> {
    let class = models.target_class();
    let gives_the_last_output = class.starts_with("Gemma")
        || (models.draft.dflash().is_some() && begins_with_any(class, &BLOCKS_READ_OUTPUTS))
        || (release.has(releases::GPT_OSS_IDS_AS_WRITTEN)
            && (is_deepseek(models)
                || begins_with_any(class, &["GptOss", "MiniMaxM3", "MiniCPM5"])));
    let highest = models.target.layers as i64 - i64::from(!gives_the_last_output);
    captured(asked_taps(release, models, head), highest)
}

/// The context length that a config allows, and the key that gives it.
pub fn derived_length(release: &Release, model: &Model) -> Option<(usize, &'static str)> {
    // The same overrides are applied to both configs.
    let overrides = release.flags.object(OVERRIDES);
    let get = |key: &str| overrides.get(key).or(model.sizes.get(key));
    let (length, key) = LENGTH_KEYS
        .into_iter()
        .find_map(|key| Some((get(key)?.as_f64()?, key)))?;
    let rope = ["rope_scaling", "rope_parameters"]
        .into_iter()
        .find_map(get);
    let is_scaled_already = |rope: &&Value| {
        rope.get("original_max_position_embeddings").is_some()
            || rope.get("rope_type").is_some_and(|kind| kind == "llama3")
    };
    let factor = rope
        .filter(|rope| !is_scaled_already(rope))
        .and_then(|r| r.get("factor")?.as_f64());
    Some(((length * factor.unwrap_or(1.0)) as usize, key))
}

/// The scheme that the flags put on a draft that declares none.
pub fn imposed_quantisation(release: &Release) -> Option<&str> {
    let own = release
        .flags
        .text(DRAFT_QUANTIZATION)
        .filter(|_| release.takes(DRAFT_QUANTIZATION));
    own.or(release.flags.text("--quantization"))
        .filter(|scheme| *scheme != "unquant")
}

fn draft_revision(release: &Release, models: Models) -> Option<String> {
    let own = revision_of(models.draft_reference())?;
    let targets = revision_of(models.pair.served_target());
    let is_given = matches!(
        models.pair.draft,
        Some(Reference::Hub {
            revision: Some(_),
            ..
        })
    );
    let follows_the_target = release.has(releases::DRAFT_TAKES_THE_TARGETS_REVISION)
        && !(is_given && release.takes(flags::DRAFT_REVISION));
    if follows_the_target {
        targets.or(Some("main".to_owned()))
    } else {
        Some(own)
    }
}
