//! What vLLM is known to do wrong with a block draft.

use super::values::count;
use crate::checkpoint::block::{Dflash, Place, Variant};
use crate::checkpoint::family::stem;
use crate::engine::vllm::flags::{self, RUNNER, is_on};
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};
use crate::pair::Method;

const TOP_K: &str = "dspark_draft_topk";
const NESTED_TAPS: &str = "dflash_config.target_layer_ids";
/// Their attention has interleaved RoPE, as has any that is latent.
const INTERLEAVED: [&str; 5] = ["cohere", "deepseek_v4", "ernie4_5", "glm4", "glm4v"];

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::ALWAYS,
        when: lacks_a_mask_id,
        code: Code::EnginePackaging,
        what: "needs a block draft's mask token by its id",
        help: "set `dflash_config.mask_token_id`",
        fixes: |case| {
            let id = case
                .models
                .draft
                .dflash()
                .and_then(|draft| draft.mask_token_id.as_ref());
            let set =
                |(id, _): &(usize, _)| case.draft_config().set("dflash_config.mask_token_id", *id);
            Vec::from_iter(id.map(set))
        },
        at: |_| None,
        source: "vllm/v1/worker/gpu/spec_decode/utils.py",
    },
    Defect {
        releases: Span::before(v(27)),
        when: |case| case.is_block_draft_that(|draft| miscounts_taps(case, draft)),
        code: Code::EngineTaps,
        what: "builds `fc` for as many taps as the draft has layers, which is another number",
        help: "name the taps in `dflash_config.target_layer_ids` of a plain config",
        fixes: |_| Vec::new(),
        at: |case| case.models.draft.sizes.label("num_hidden_layers", "here"),
        source: "vllm/model_executor/models/qwen3_dflash.py",
    },
    Defect {
        releases: Span::between(v(28), v(29)),
        when: takes_other_rope_from_the_target,
        code: Code::EngineRope,
        what: "gives a DFlash draft its target's RoPE layout (`is_neox_style`), and the draft was \
               trained with the other, so next to nothing is accepted",
        help: "use another engine",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "https://github.com/vllm-project/vllm/pull/54373 and \
                 vllm/v1/worker/gpu/spec_decode/dflash/utils.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.is_block_draft_that(inherited_partial_rope),
        code: Code::EngineRope,
        what: "obeys a `partial_rotary_factor` that speculators copied from the target and did not \
               train with",
        help: "remove that key from the draft's config",
        fixes: |case| {
            let keys = case
                .models
                .draft
                .dflash()
                .map(|draft| draft.keys.all("partial_rotary_factor"));
            keys.into_iter()
                .flatten()
                .map(|key| key.section.unset(key.key))
                .collect()
        },
        at: |case| {
            case.models
                .draft
                .dflash()?
                .keys
                .first("partial_rotary_factor")?
                .label()
        },
        source: "https://github.com/vllm-project/speculators/issues/613 and \
                 vllm/model_executor/layers/rotary_embedding/__init__.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            let is_z_labs =
                |draft: &Dflash| draft.variant == Variant::Plain && !draft.keys.is_speculators();
            case.models.target.family.starts_with("gemma") && case.is_block_draft_that(is_z_labs)
        },
        code: Code::EngineAmbiguous,
        what: "gives a DFlash draft Gemma's embeddings without their scale, and z-lab's drafts were \
               trained with it",
        help: "measure the acceptance, or serve this draft with SGLang",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "https://github.com/vllm-project/vllm/pull/41703 and \
                 vllm/model_executor/models/qwen3_dflash.py",
    },
    Defect {
        releases: Span::between(v(25), v(34)),
        when: |case| {
            let needs_v2 = |draft: &Dflash| {
                matches!(
                    draft.variant,
                    Variant::Dspark | Variant::Dflash2 | Variant::Xpress
                )
            };
            case.is_block_draft_that(needs_v2) && case.flags.switch(RUNNER) == Some(false)
        },
        code: Code::EngineFlags,
        what: "has neither DSpark's head nor DFlash2's selector in model runner V1, nor XPress's refiner",
        help: "remove VLLM_USE_V2_MODEL_RUNNER",
        fixes: |_| vec![Fix::remove_env(RUNNER)],
        at: |_| None,
        source: "vllm/config/vllm.py",
    },
    Defect {
        releases: Span::between(v(28), v(30)),
        when: |case| is_on(case.flags, "enable_adaptive_verification") && lacks_confidence(case),
        code: Code::EngineFlags,
        what: "refuses `enable_adaptive_verification` for a DSpark draft with no confidence head",
        help: "remove that key",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("enable_confidence_head"),
        source: "vllm/v1/worker/gpu/spec_decode/dspark/speculator.py",
    },
    Defect {
        releases: Span::between(v(26), v(28)),
        when: |case| {
            let least = case.draft_config().index("dspark_block_size");
            let tokens = case
                .effective
                .tree
                .map(|tree| tree.draft_tokens.saturating_sub(1));
            case.models.draft.method() == Method::Dspark && tokens.is_some() && tokens < least
        },
        code: Code::EngineTree,
        what: "refuses a `num_speculative_tokens` under the draft's `dspark_block_size`",
        help: "set it to that size",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("dspark_block_size"),
        source: "https://github.com/vllm-project/vllm/issues/50012 and \
                 vllm/config/speculative.py",
    },
    Defect {
        releases: Span::from(v(25)),
        when: |case| case.models.draft.is_known() && case.is_block_draft_that(lacks_a_markov_rank),
        code: Code::EnginePackaging,
        what: "needs a `markov_rank` in a DSpark draft's config",
        help: "set it as the draft was trained, or to 0 if it has no Markov head",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/model_executor/models/qwen3_dspark.py",
    },
    Defect {
        releases: Span::from(v(28)),
        when: |case| case.is_block_draft_that(|draft| keeps_too_many_tokens(case, draft)),
        code: Code::EngineFlags,
        what: "refuses a `dspark_draft_topk` over the size of the draft's vocabulary",
        help: "lower or remove that key",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key(TOP_K),
        source: "vllm/v1/worker/gpu/spec_decode/dspark/config.py",
    },
];

fn lacks_a_markov_rank(draft: &Dflash) -> bool {
    draft.variant == Variant::Dspark
        && !draft.is_in_its_target
        && !draft.keys.is_speculators()
        && draft.keys.first(Dflash::MARKOV_RANK).is_none()
}

/// The speculative config's key comes before the draft's.
fn keeps_too_many_tokens(case: &Case, draft: &Dflash) -> bool {
    let given = flags::config(case.flags).get(TOP_K).and_then(count);
    let kept = given.or_else(|| draft.keys.at(Place::Top, TOP_K)?.index());
    draft.variant == Variant::Dspark && kept > Some(draft.head.draft_vocab)
}

fn lacks_a_mask_id(case: &Case) -> bool {
    let from = if case.effective.worker == "V2" {
        v(25)
    } else {
        v(28)
    };
    case.is_block_draft_that(|draft| {
        let is_nested = draft.keys.at(Place::Nested, "mask_token_id").is_some();
        let is_read = is_nested || draft.keys.is_speculators() || case.has(Span::from(from));
        draft.mask_token_id.is_none() || !is_read
    })
}

/// It translates a speculator's taps into `dflash_config` for DFlash alone.
fn miscounts_taps(case: &Case, draft: &Dflash) -> bool {
    let lists = [NESTED_TAPS, "dflash_config.layer_ids"];
    let is_counted = lists.iter().any(|key| draft.head.list(key).is_some())
        || draft.is_in_its_target
        || (draft.keys.is_speculators() && draft.variant != Variant::Dspark);
    !is_counted && draft.head.tap_count() != case.models.draft.layers
}

fn takes_other_rope_from_the_target(case: &Case) -> bool {
    let target = case.models.target;
    let is_latent = target.sizes.get("kv_lora_rank").is_some()
        && target
            .sizes
            .get("mla_use_nope")
            .is_none_or(|on| on == false);
    let interleaves = is_latent || INTERLEAVED.contains(&stem(&target.family));
    case.is_block_draft_that(|draft| {
        let is_neox = draft.keys.flag_at(Place::Top, "is_neox_style");
        draft.method() == Method::Dflash && interleaves == is_neox.unwrap_or(true)
    })
}

/// speculators trains with Qwen3's RoPE, which turns the whole head.
fn inherited_partial_rope(draft: &Dflash) -> bool {
    let mut stated = draft.keys.all("partial_rotary_factor");
    draft.keys.is_speculators() && stated.any(|key| key.value.as_f64().is_some_and(|n| n < 1.0))
}

fn lacks_confidence(case: &Case) -> bool {
    let tensors = case.models.draft_files.tensors.iter();
    let mut names = tensors.flat_map(|all| all.by_name.keys());
    case.models.draft.method() == Method::Dspark
        && !names.any(|name| name.contains("confidence_head."))
}
