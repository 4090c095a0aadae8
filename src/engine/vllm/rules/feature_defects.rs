//! vLLM's known defects that a draft meets through a cache, an attention back end or a runner.

use super::conflicts::adds_slots;
use crate::checkpoint::Model;
use crate::engine::vllm::releases::v;
use crate::engine::vllm::{flags, hybrid};
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};

const CONV_LAYOUT: &str = "VLLM_SSM_CONV_STATE_LAYOUT";
/// Before, only FlashAttention and FlexAttention let a block's tokens see each other.
/// https://github.com/vllm-project/vllm/issues/41559
const FEW_BACK_ENDS_TAKE_A_BLOCK: Span = Span::between(v(20), v(24));

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: FEW_BACK_ENDS_TAKE_A_BLOCK,
        when: |case| {
            let is_causal = |name: String| ["FLASHINFER", "TRITON_ATTN"].contains(&&*name);
            case.models.draft.dflash().is_some() && back_end(case).is_some_and(is_causal)
        },
        code: Code::EngineFlags,
        what: "cannot give a DFlash draft non-causal attention on this attention back end",
        help: "choose FLASH_ATTN",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backend.py",
    },
    Defect {
        releases: FEW_BACK_ENDS_TAKE_A_BLOCK,
        when: |case| caches_a_block_as(case, is_e4m3),
        code: Code::EngineAmbiguous,
        what: "starts a DFlash draft with an FP8 `--kv-cache-dtype` only on Hopper GPUs, since \
               only FlashAttention 3 has both that and non-causal attention",
        help: "on another GPU, remove that flag",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backends/flash_attn.py",
    },
    Defect {
        releases: FEW_BACK_ENDS_TAKE_A_BLOCK,
        when: |case| {
            caches_a_block_as(case, |dtype| {
                !is_e4m3(dtype)
                    && ["fp8", "int", "nvfp4"]
                        .iter()
                        .any(|is| dtype.starts_with(is))
            })
        },
        code: Code::EngineFlags,
        what: "has no attention back end with both this `--kv-cache-dtype` and the non-causal \
               attention of a DFlash draft",
        help: "remove that flag",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backends/flash_attn.py",
    },
    Defect {
        releases: Span::from(v(20)),
        when: |case| {
            caches_a_block_as(case, |dtype| dtype.starts_with("turboquant"))
                && has_a_full_layer(case.models.draft)
        },
        code: Code::EngineFlags,
        what: "has no non-causal attention on a TurboQuant `--kv-cache-dtype`, and a block draft \
               needs it",
        help: "remove that flag, or from 0.26.0 set the draft's own `kv_cache_dtype` to `auto`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backends/turboquant_attn.py",
    },
    Defect {
        releases: Span::between(v(20), v(24)),
        when: |case| {
            case.flags.variable(CONV_LAYOUT) == Some("DS")
                && hybrid::caches_prefixes(case.release, case.models.target)
        },
        code: Code::EngineFlags,
        what: "crashes once a draft is accepted, where a hybrid caches prefixes with \
               VLLM_SSM_CONV_STATE_LAYOUT=DS",
        help: "unset that variable",
        fixes: |_| vec![Fix::remove_env(CONV_LAYOUT)],
        at: |_| None,
        source: "vllm/model_executor/layers/mamba/mamba_utils.py",
    },
    Defect {
        releases: Span::before(v(21)),
        when: |case| adds_slots(case) && case.models.draft.dflash().is_none() && takes_media(case),
        code: Code::EngineTarget,
        what: "refuses a draft model or a parallel draft for a multimodal target",
        help: "pass `--language-model-only`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/spec_decode/llm_base_proposer.py",
    },
    Defect {
        releases: Span::before(v(34)),
        when: |case| case.effective.worker == "V1" && adds_slots(case) && has_mrope(case),
        code: Code::EngineRope,
        what: "on model runner V1 refuses a draft model or a parallel draft with M-RoPE",
        help: "use a draft whose config has no `mrope_section`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/spec_decode/llm_base_proposer.py",
    },
    // https://github.com/vllm-project/vllm/issues/33133
    Defect {
        releases: Span::before(v(34)),
        when: |case| case.effective.worker == "V1" && needs_two_caches(case),
        code: Code::EnginePackaging,
        what: "on model runner V1 needs a draft model's layers in one KV cache group, and this one \
               has several `layer_types`",
        help: "use a draft whose layers are all alike",
        fixes: |_| Vec::new(),
        at: |case| case.models.draft.sizes.label("layer_types", "here"),
        source: "vllm/v1/spec_decode/llm_base_proposer.py",
    },
    Defect {
        releases: Span::before(v(34)),
        when: |case| case.effective.worker == "V1" && captures_no_whole_step(case),
        code: Code::EngineAmbiguous,
        what: "does not start with full CUDA graphs, since `--max-cudagraph-capture-size` is less \
               than the tokens of one verify step",
        help: "raise it to `--max-num-seqs` times one more than `num_speculative_tokens`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/config/compilation.py",
    },
    Defect {
        releases: Span::from(v(29)),
        when: |case| {
            case.models.target_class().starts_with("Qwen4Exp") && case.effective.method != "mtp"
        },
        code: Code::EngineTarget,
        what: "takes no draft for a Qwen4Exp target but its own MTP layer",
        help: "set `\"method\": \"mtp\"`, and name no draft",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/model_executor/models/config.py",
    },
];

fn own_key(case: &Case, key: &str) -> Option<String> {
    Some(flags::config(case.flags).get(key)?.as_str()?.to_owned())
}

/// The draft has the target's until the speculative config has a key for it.
fn back_end(case: &Case) -> Option<String> {
    let name = if case.release.can("key", "attention_backend") {
        own_key(case, "attention_backend")?
    } else {
        case.flags.text("--attention-backend")?.to_owned()
    };
    Some(name.to_uppercase())
}

fn caches_a_block_as(case: &Case, is_meant: fn(&str) -> bool) -> bool {
    let own = own_key(case, "kv_cache_dtype");
    let dtype = own.as_deref().or(case.flags.text("--kv-cache-dtype"));
    case.models.draft.dflash().is_some() && dtype.is_some_and(is_meant)
}

fn is_e4m3(dtype: &str) -> bool {
    ["fp8", "fp8_e4m3"].contains(&dtype)
}

fn layer_types(model: &Model) -> Vec<&str> {
    let types = model
        .sizes
        .get("layer_types")
        .and_then(|types| types.as_array());
    Vec::from_iter(types.into_iter().flatten().filter_map(|kind| kind.as_str()))
}

/// A sliding layer may be causal.
fn has_a_full_layer(draft: &Model) -> bool {
    let types = layer_types(draft);
    types.is_empty() || types.contains(&"full_attention")
}

fn needs_two_caches(case: &Case) -> bool {
    let draft = case.models.draft;
    let types = layer_types(draft);
    !draft.is_head()
        && types.iter().any(|kind| *kind != types[0])
        && !flags::is_set(case.flags, "--disable-hybrid-kv-cache-manager")
}

fn takes_media(case: &Case) -> bool {
    let config = case.models.target_files.config.as_ref();
    let may_be_off = ["--language-model-only", "--limit-mm-per-prompt"];
    config.is_some_and(|config| config.get("vision_config").is_some())
        && !may_be_off
            .iter()
            .any(|flag| flags::is_set(case.flags, flag))
}

fn has_mrope(case: &Case) -> bool {
    let sections = ["rope_scaling", "rope_parameters"].into_iter();
    let mut ropes = sections.filter_map(|key| case.models.draft.sizes.section(key));
    ropes.any(|rope| rope.get("mrope_section").is_some())
}

fn captures_no_whole_step(case: &Case) -> bool {
    let largest = case.flags.number::<usize>("--max-cudagraph-capture-size");
    let sizes = largest.zip(case.effective.tree);
    sizes.is_some_and(|(largest, tree)| (1..tree.draft_tokens).contains(&largest))
        && !flags::is_set(case.flags, "--enforce-eager")
}
