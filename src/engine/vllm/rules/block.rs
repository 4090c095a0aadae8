//! vLLM has a class for this block draft, and runs it as it was trained. The sources are
//! vllm/model_executor/models/qwen3_{dflash,dflash2,dspark}.py, vllm/v1/worker/gpu/spec_decode/,
//! vllm/config/speculative.py and vllm/transformers_utils/configs/speculators/algos.py.

use super::class::class;
use super::taps::{taps, target_gives_taps};
use crate::checkpoint::block::Place::{Nested, Rope, Speculator, Top};
use crate::checkpoint::block::{BlockWiring, Dflash, Mask, Variant};
use crate::engine::block::Honoured;
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::flags::{self, RUNNER};
use crate::engine::vllm::releases::{V2_FOR_MIXED_LAYERS as MIXED_LAYERS, v};
use crate::engine::{Models, Release, Span};
use crate::finding::{Code, Fix};

/// A key of a variant's own class counts from the start, since a release without the class fails.
#[rustfmt::skip]
const HONOURED: &[Honoured] = &[
    (Nested, Span::from(v(31)), "attention_value_scale"),
    (Nested, Span::from(v(25)), "attention_sink_bias"),
    (Top, Span::from(v(25)), "add_swa_attention_sink_bias"),
    (Top, Span::from(v(28)), "is_neox_style"),
    (Top, Span::ALWAYS, "has_own_lm_head markov_rank partial_rotary_factor"),
    (Rope, Span::ALWAYS, "partial_rotary_factor rope_dim"),
    (Nested, Span::ALWAYS, "conv_kernel_size conv_group_size selector_rank selector_top_k"),
    (Speculator, Span::ALWAYS, "conv_kernel_size conv_group_size selector_rank selector_top_k markov_rank"),
];
const HONOURED_BY_DFLASH2: &[Honoured] = &[(
    Nested,
    Span::ALWAYS,
    "input_embedding_scale output_multiplier final_logit_softcapping",
)];

const WINDOWS: Span = Span::from(v(25));
const NESTED_CAUSAL: Span = Span::from(v(23));
/// Before, all the layers are alike, and DSpark's are never causal.
const CAUSAL_BY_LAYER: Span = Span::from(v(26));
const IS_CAUSAL: Span = Span::from(v(28));
/// From 0.27 until then, V2 refuses the key and V1 ignores it.
const DFLASH_READS_THE_ANCHOR_KEY: Span = Span::from(v(35));
/// Before, it reads `dspark_bonus_anchor`. https://github.com/vllm-project/vllm/pull/48639
const DSPARK_READS_THE_ANCHOR_KEY: Span = Span::from(v(27));
const MARKOV_TOP_K: Span = Span::from(v(28));
/// Before, that name is only DeepSeek V4's.
const DSPARK_DRAFT_MODEL_FOR_QWEN3: Span = Span::from(v(29));

const ANCHOR_KEY: &str = "sample_from_anchor";

pub fn wiring(release: &Release, _models: Models, draft: &Dflash) -> BlockWiring {
    const TOP_K: &str = "dspark_draft_topk";
    if draft.is_in_its_target {
        return draft.wiring();
    }
    let launched = flags::config(&release.flags).get(TOP_K).cloned();
    let stated = launched.or(draft.keys.at(Top, TOP_K).map(|key| key.value.clone()));
    let candidates = stated.and_then(|count| usize::try_from(count.as_u64()?).ok());
    BlockWiring {
        anchor_predicts: anchor_predicts(release, draft),
        masks: masks(release, draft),
        markov_candidates: candidates.filter(|count| *count > 0 && release.has(MARKOV_TOP_K)),
        ..draft.wiring()
    }
}

pub fn check(case: &mut Case, draft: &Dflash) {
    target_gives_taps(case);
    taps(case, &draft.head);
    if draft.is_in_its_target {
        return;
    }
    if !case.models.draft.is_known() && !draft.keys.is_speculators() {
        return other_class(case);
    }
    usual_class(case, draft);
    let own = if draft.variant == Variant::Dflash2 {
        HONOURED_BY_DFLASH2
    } else {
        &[]
    };
    case.check_block_keys(draft, &[HONOURED, own].concat());
    anchor(case, draft);
    attention(case, draft);
}

fn other_class(case: &mut Case) {
    let class = case.models.draft_files.architecture().unwrap_or("none");
    let renamed = case.release.span("dflash", &format!("DFlash{class}"));
    let own = case
        .release
        .span("dflash", class)
        .or(case.release.span("dspark", class));
    case.check_other_block_class(renamed.or(own));
}

fn usual_class(case: &mut Case, draft: &Dflash) {
    let needed = draft.variant.class();
    let found = case.models.draft_files.architecture().unwrap_or("none");
    let is_an_alias = found == "DSparkDraftModel"
        && draft.variant == Variant::Dspark
        && case.models.draft.family == "qwen3"
        && case.has(DSPARK_DRAFT_MODEL_FOR_QWEN3);
    if draft.keys.is_speculators() || (found == needed && draft.variant != Variant::Dspark) {
        class(case, "dflash", "DFlash", needed);
    } else if found != needed && !is_an_alias {
        let what = format!(
            "picks the draft's class by `architectures`, which has {found} where {needed} is needed"
        );
        let help = format!("set `architectures` to [\"{needed}\"] in a copy of the draft");
        let (label, fix) = (case.draft_key("architectures"), case.set_class(needed));
        case.packaging(what, help).at(label).fixed_by([fix]);
    }
    case.refuse_root();
}

fn reads_the_anchor_key(draft: &Dflash) -> Span {
    match draft.variant {
        Variant::Dspark => DSPARK_READS_THE_ANCHOR_KEY,
        _ => DFLASH_READS_THE_ANCHOR_KEY,
    }
}

fn anchor_predicts(release: &Release, draft: &Dflash) -> bool {
    let keys = &draft.keys;
    let [nested, top, speculator] =
        [Nested, Top, Speculator].map(|at| keys.flag_at(at, ANCHOR_KEY));
    let reads = release.has(reads_the_anchor_key(draft));
    match (reads, draft.variant == Variant::Dspark) {
        _ if keys.is_speculators() => reads && speculator == Some(true),
        (true, true) => top.unwrap_or(true),
        (false, true) => keys.flag_at(Top, "dspark_bonus_anchor") != Some(true),
        (_, false) => reads && nested.or(top) == Some(true),
    }
}

fn anchor(case: &mut Case, draft: &Dflash) {
    let span = reads_the_anchor_key(draft);
    let [nested, top] = [Nested, Top].map(|place| draft.keys.flag_at(place, ANCHOR_KEY));
    let reads_both =
        case.has(span) && draft.variant != Variant::Dspark && !draft.keys.is_speculators();
    if reads_both && nested.zip(top).is_some_and(|(one, other)| one != other) {
        let what = format!("refuses a draft whose two `{ANCHOR_KEY}` keys differ");
        let label = case.draft_key(ANCHOR_KEY);
        case.packaging(what, "remove the one that it was not trained with")
            .at(label);
        return;
    }
    let mend = if case.has(span) {
        let fix = case.draft_config().set(ANCHOR_KEY, draft.anchor.predicts);
        (
            format!(
                "set a top-level `{ANCHOR_KEY}` to {}",
                draft.anchor.predicts
            ),
            Some(fix),
        )
    } else {
        (use_a_release_in(span), case.upgrade_to(span))
    };
    // A Domino draft has been refused as a whole.
    if draft.variant != Variant::Domino {
        case.check_anchor(draft, anchor_predicts(case.release, draft), mend);
    }
}

fn attention(case: &mut Case, draft: &Dflash) {
    let keys = &draft.keys;
    let layers = case.models.draft.layers;
    let typed = keys.typed_as_sliding(layers);
    let is_mixed = typed.contains(&true) && typed.contains(&false);
    let windows = if is_mixed { MIXED_LAYERS } else { WINDOWS };
    let takes_a_mix = case.has(MIXED_LAYERS) && case.effective.worker == "V2";
    if is_mixed && case.has(WINDOWS) && !takes_a_mix {
        return refuse_mix(case);
    }
    if case.has(WINDOWS) && keys.sliding(layers).contains(&true) && window(draft).is_none() {
        return case.refuse_windowless(draft);
    }
    case.check_masks(draft, &masks(case.release, draft), windows);
}

fn window(draft: &Dflash) -> Option<usize> {
    draft.keys.nested_window().or(draft.keys.loaded_window())
}

fn masks(release: &Release, draft: &Dflash) -> Vec<Mask> {
    let layers = draft.head.layers;
    let causality = causality(release, draft);
    let mask = |(slides, is_typed): (bool, bool)| Mask {
        window: window(draft).filter(|_| slides && release.has(WINDOWS)),
        is_causal: causality.unwrap_or(is_typed),
    };
    let sliding = draft.keys.sliding(layers).into_iter();
    Vec::from_iter(sliding.zip(draft.keys.typed_as_sliding(layers)).map(mask))
}

/// What it gives every layer, if it does not go by each one's type.
fn causality(release: &Release, draft: &Dflash) -> Option<bool> {
    let keys = &draft.keys;
    let is_dspark = draft.variant == Variant::Dspark;
    let nested = keys.flag_at(Nested, "causal");
    if !release.has(CAUSAL_BY_LAYER) {
        return Some(release.has(NESTED_CAUSAL) && !is_dspark && nested == Some(true));
    }
    // It turns that key into `dflash_config.causal`, which holds for full layers too.
    let translated = (keys.is_speculators() && !is_dspark)
        .then(|| keys.flag_at(Speculator, "sliding_window_non_causal") == Some(false));
    let top = keys
        .flag_at(Top, "is_causal")
        .filter(|_| release.has(IS_CAUSAL));
    top.or(translated).or(nested)
}

/// https://github.com/vllm-project/vllm/pull/40898
fn refuse_mix(case: &mut Case) {
    let (help, fix) = if case.has(MIXED_LAYERS) {
        (
            format!("only model runner V2 takes it, so remove {RUNNER}"),
            Some(Fix::remove_env(RUNNER)),
        )
    } else {
        (
            use_a_release_in(MIXED_LAYERS),
            case.upgrade_to(MIXED_LAYERS),
        )
    };
    let what = "refuses a draft whose `layer_types` mix sliding and full attention";
    let label = case.models.draft.sizes.label("layer_types", "here");
    case.report(Code::EngineConfig, what, help)
        .at(label)
        .fixed_by(fix);
}
