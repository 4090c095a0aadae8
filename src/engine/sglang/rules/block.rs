//! SGLang has a class for this block draft, and runs it as it was trained. The sources are
//! sglang/srt/models/{dflash,dspark}.py, sglang/srt/speculative/dflash_utils.py,
//! sglang/srt/speculative/dspark_components/dspark_config.py and sglang/srt/configs/speculators.py.

use serde_json::Value;

use super::class;
use crate::checkpoint::block::Place::{Nested, Rope, Speculator, Top};
use crate::checkpoint::block::{BlockWiring, Dflash, Mask, Variant};
use crate::engine::block::{Honoured, span_of};
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::releases::{self, V1_0_1, v};
use crate::engine::{Models, Release, Span};

/// A key of a variant's own class counts from the start, since a release without the class fails.
#[rustfmt::skip]
const HONOURED: &[Honoured] = &[
    (Nested, Span::from(v(20)), "attention_value_scale attention_sink_bias projector_type"),
    (Top, Span::from(v(20)), "partial_rotary_factor projector_type"),
    (Top, Span::from(v(23)), "use_gemma_norm"),
    (Rope, Span::from(v(23)), "rope_dim"),
    (Top, Span::from(V1_0_1), "has_own_lm_head"),
    (Nested, Span::from(V1_0_1), "attention_mode"),
    (Top, Span::ALWAYS, "rope_is_neox_style is_neox_style markov_rank markov_head_type"),
    (Speculator, Span::ALWAYS, "markov_rank markov_head_type"),
    (Nested, Span::ALWAYS, "conv_kernel_size conv_group_size selector_rank selector_top_k"),
];
/// It scales the embeddings as the target's class says, which is where that key comes from.
const HONOURED_BY_DFLASH2: &[Honoured] = &[(
    Nested,
    Span::ALWAYS,
    "input_embedding_scale output_multiplier final_logit_softcapping",
)];
const NEMOTRON: Span = Span::from(v(19));
const HONOURED_FOR_NEMOTRON: &[Honoured] = &[(Top, NEMOTRON, "attention_sink_bias")];

/// Each is served as well as the usual class of its variant.
const ALIASES: [(Variant, &str); 2] = [
    (Variant::Dspark, "DSparkDraftModel"),
    (Variant::Domino, "DFlash2DominoDraftModel"),
];

/// Before, `layer_types` is not read.
const WINDOWS: Span = Span::from(v(14));
const IS_CAUSAL_FOR_FULL_LAYERS: Span = Span::from(v(17));
const IS_CAUSAL_FOR_SLIDING_LAYERS: Span = Span::from(v(18));
const NESTED_WINDOW: Span = Span::from(V1_0_1);
/// Before, its anchor always predicts. https://github.com/sgl-project/sglang/pull/30982
const DSPARK_READS_THE_ANCHOR_KEY: Span = Span::from(v(19));

/// DFLASH undoes the scale that Gemma 4's embedding has in its module.
const UNSCALES_GEMMA_4: Span = Span::from(V1_0_1);
const ANCHOR_KEY: &str = "sample_from_anchor";

pub fn wiring(release: &Release, models: Models, draft: &Dflash) -> BlockWiring {
    if draft.is_in_its_target {
        return draft.wiring();
    }
    let is_dspark = draft.variant == Variant::Dspark;
    let reads = |names| {
        let mut stated = draft.keys.all(names);
        stated.any(|key| span_of(HONOURED, &key).is_some_and(|span| release.has(span)))
    };
    let is_unscaled =
        !is_dspark && release.has(UNSCALES_GEMMA_4) && models.target_class().starts_with("Gemma4");
    let has_a_head = draft.keys.flag_at(Top, "has_own_lm_head") == Some(true);
    BlockWiring {
        anchor_predicts: anchor_predicts(release, draft),
        masks: masks(release, models, draft),
        ignores_partial_rope: !reads("partial_rotary_factor rope_dim"),
        scales_embedding: !is_unscaled,
        ignores_embedding_scale: true,
        keeps_embedding: is_nemotron(models, draft) && release.has(NEMOTRON),
        keeps_head: !is_dspark && has_a_head && reads("has_own_lm_head"),
        markov_candidates: None,
    }
}

pub fn check(case: &mut Case, draft: &Dflash) {
    let is_dspark = draft.variant == Variant::Dspark;
    let job = format!("capture {}'s states from", draft.variant.name());
    case.require_of_target(if is_dspark { "dspark" } else { "dflash" }, &job);
    if draft.is_in_its_target {
        return;
    }
    if draft.variant == Variant::Xpress {
        let label = case.draft_key("architectures");
        case.packaging(
            "has no class with XPress's refiner",
            "serve this draft with vLLM",
        )
        .at(label);
        return;
    }
    let found = case.models.draft_files.architecture().unwrap_or("none");
    if draft.keys.is_speculators() {
        if !reads_speculator(case, draft) {
            return;
        }
    } else if !case.models.draft.is_known() {
        return case.check_other_block_class(case.release.span("known", found));
    } else if !(ALIASES.contains(&(draft.variant, found)) && case.release.can("known", found)) {
        class::require(case, draft.variant.class());
    }
    let own = match draft.variant {
        Variant::Dflash2 => HONOURED_BY_DFLASH2,
        _ if is_nemotron(case.models, draft) => HONOURED_FOR_NEMOTRON,
        _ => &[],
    };
    case.check_block_keys(draft, &[HONOURED, own].concat());
    if !is_dspark {
        mask_token(case, draft);
    }
    midlayer(case);
    anchor(case, draft);
    attention(case, draft);
}

/// It knows Nemotron 3.5's drafts by their own embedding and their quantisation.
fn is_nemotron(models: Models, draft: &Dflash) -> bool {
    models.draft.quantised && draft.keys.flag_at(Top, "has_embed_tokens") == Some(true)
}

/// Whether it reads this config in the speculators format. If not, that is reported.
fn reads_speculator(case: &mut Case, draft: &Dflash) -> bool {
    const CLASS: &str = "DSparkDraftModel";
    let span = releases::DSPARK_SPECULATORS;
    if draft.variant != Variant::Dspark {
        class::require(case, draft.variant.class());
        return false;
    }
    let (config, sizes) = (case.draft_config(), &case.models.draft.sizes);
    let is_shared =
        |key: &&str| !["architectures", "model_type", "auto_map", "_name_or_path"].contains(key);
    let differs = |key: &&str| {
        config
            .get(key)
            .is_some_and(|own| Some(own) != sizes.get(key))
    };
    let (what, help, fix) = if !case.has(span) {
        let help = format!("{}, or vLLM", use_a_release_in(span));
        (
            "cannot read a config in the speculators format".to_owned(),
            help,
            case.upgrade_to(span),
        )
    } else if case.models.draft_files.architecture() != Some(CLASS) {
        let what = format!("reads a speculators config only of the class {CLASS}");
        (
            what,
            "set `architectures` to that".to_owned(),
            Some(case.set_class(CLASS)),
        )
    } else if sizes.text("model_type") != Some("qwen3") {
        let what = "needs the `model_type` in `transformer_layer_config` to be qwen3".to_owned();
        (what, "set it to that, or use vLLM".to_owned(), None)
    } else if let Some(key) = sizes.keys().filter(is_shared).find(differs) {
        let what = format!("refuses a speculators config whose two `{key}` keys differ");
        (
            what,
            "remove the one at the top level".to_owned(),
            Some(config.unset(key)),
        )
    } else {
        return true;
    };
    let label = case.draft_key("speculators_model_type");
    case.packaging(what, help).at(label).fixed_by(fix);
    false
}

fn midlayer(case: &mut Case) {
    let names = &case.models.draft.names;
    if names.midlayer {
        let fix = case.rename_tensors(&names.top("midlayer."), &names.top("layers.0."));
        let what = "does not load a block draft's layer under the name `midlayer`";
        case.packaging(what, "save it as `layers.0`").fixed_by(fix);
    }
}

fn mask_token(case: &mut Case, draft: &Dflash) {
    let is_read = draft.keys.at(Nested, "mask_token_id").is_some()
        || case.has(releases::TOP_LEVEL_MASK_TOKEN);
    let vocabulary = case.models.target_files.vocabulary.as_ref();
    let known = vocabulary.and_then(|v| {
        v.tokens
            .iter()
            .find(|(_, token)| **token == draft.mask_token)
    });
    let token = Value::from(&*draft.mask_token);
    let help = "set `dflash_config.mask_token_id` to the id that the draft was trained with";
    match (draft.mask_token_id.clone().filter(|_| is_read), known) {
        (Some((id, label)), Some((other, _))) if id != *other as usize => {
            let what = format!(
                "refuses a `mask_token_id` of {id}, since the target's tokenizer gives {token} \
                 the id {other}"
            );
            case.packaging(what, help).at(label);
        }
        (None, None) if vocabulary.is_some() => {
            let what = format!(
                "finds no mask id, and adds {token} to the tokenizer as a fresh, untrained token"
            );
            case.packaging(what, help);
        }
        _ => {}
    }
}

/// DFLASH has no such key. https://github.com/sgl-project/sglang/issues/40144
fn anchor_predicts(release: &Release, draft: &Dflash) -> bool {
    let keys = &draft.keys;
    match draft.variant {
        Variant::Dspark => {
            let [top, speculator] = [Top, Speculator].map(|at| keys.flag_at(at, ANCHOR_KEY));
            !release.has(DSPARK_READS_THE_ANCHOR_KEY) || top.or(speculator).unwrap_or(true)
        }
        Variant::Domino => keys
            .first("shift_label")
            .is_some_and(|key| *key.value == true),
        Variant::Plain | Variant::Dflash2 | Variant::Xpress => false,
    }
}

fn anchor(case: &mut Case, draft: &Dflash) {
    let span = DSPARK_READS_THE_ANCHOR_KEY;
    let mend = match draft.variant {
        Variant::Dspark if case.has(span) => {
            let help = format!(
                "set a top-level `{ANCHOR_KEY}` to {}",
                draft.anchor.predicts
            );
            let fix = case.draft_config().set(ANCHOR_KEY, draft.anchor.predicts);
            (help, Some(fix))
        }
        Variant::Dspark => (use_a_release_in(span), case.upgrade_to(span)),
        Variant::Domino => ("say so with `dflash_config.shift_label`".to_owned(), None),
        Variant::Plain | Variant::Dflash2 | Variant::Xpress => {
            ("serve this draft with vLLM".to_owned(), None)
        }
    };
    case.check_anchor(draft, anchor_predicts(case.release, draft), mend);
}

fn attention(case: &mut Case, draft: &Dflash) {
    let slides = draft
        .keys
        .typed_as_sliding(draft.head.layers)
        .contains(&true);
    if slides && case.has(WINDOWS) && window(case.release, case.models, draft).is_none() {
        return case.refuse_windowless(draft);
    }
    case.check_masks(draft, &masks(case.release, case.models, draft), WINDOWS);
}

fn window(release: &Release, models: Models, draft: &Dflash) -> Option<usize> {
    let keys = &draft.keys;
    let falls_back = (is_nemotron(models, draft) && release.has(NEMOTRON))
        || (release.has(NESTED_WINDOW)
            && models.draft_files.architecture() == Some(Variant::Plain.class())
            && keys.flag_at(Nested, "use_swa") == Some(true));
    keys.loaded_window()
        .or(keys.nested_window().filter(|_| falls_back))
}

fn masks(release: &Release, models: Models, draft: &Dflash) -> Vec<Mask> {
    let window = window(release, models, draft);
    let mask = |is_typed: bool| {
        let slides = is_typed && release.has(WINDOWS);
        let span = if slides {
            IS_CAUSAL_FOR_SLIDING_LAYERS
        } else {
            IS_CAUSAL_FOR_FULL_LAYERS
        };
        let stated = draft.keys.flag_at(Top, "is_causal");
        Mask {
            window: window.filter(|_| slides),
            is_causal: stated.filter(|_| release.has(span)).unwrap_or(slides),
        }
    };
    let typed = draft.keys.typed_as_sliding(draft.head.layers);
    typed.into_iter().map(mask).collect()
}
