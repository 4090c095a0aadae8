//! vLLM's known defects that a Gemma 4 assistant meets.

use serde_json::Value;

use crate::engine::flags::object_of;
use crate::engine::vllm::flags;
use crate::engine::vllm::flags::RUNNER;
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};

const SUPPRESSED: &str = "suppress_tokens";
const CACHE: &str = "--kv-cache-dtype";
const KEEPS_KV_SCALES_OF_1: Span = Span::between(v(21), v(31));
const QUANTISED_HEAD: &str = "draft_lm_head_quantization";

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::between(v(21), v(23)),
        when: |case| runs_on(case, "V2"),
        code: Code::EngineFlags,
        what: "runs a Gemma 4 assistant only on model runner V1",
        help: "unset VLLM_USE_V2_MODEL_RUNNER",
        fixes: |_| vec![Fix::remove_env(RUNNER)],
        at: |_| None,
        source: "vllm/v1/worker/gpu/spec_decode/__init__.py",
    },
    // https://github.com/vllm-project/vllm/issues/48848
    Defect {
        releases: Span::between(v(25), v(27)),
        when: |case| runs_on(case, "V1") && case.models.draft.hidden != case.models.target.hidden,
        code: Code::EnginePackaging,
        what: "gives this pair model runner V1, which keeps an assistant's own narrow embedding in \
               place of the target's, and crashes",
        help: "set VLLM_USE_V2_MODEL_RUNNER=1",
        fixes: |_| Vec::new(),
        at: |case| case.draft_tensor(&case.models.draft.names.embedding()),
        source: "vllm/v1/spec_decode/llm_base_proposer.py",
    },
    // https://github.com/vllm-project/vllm/issues/48503
    Defect {
        releases: Span::between(v(23), v(29)),
        when: |case| runs_on(case, "V2") && suppresses_tokens(case) && captures_whole_graphs(case),
        code: Code::EnginePackaging,
        what: "copies an assistant's `suppress_tokens` to the GPU while model runner V2 captures a \
               CUDA graph, and crashes",
        help: "pass `--enforce-eager`",
        fixes: |_| Vec::new(),
        at: |case| {
            let config = case.models.draft_files.generation_config.as_ref();
            config?.label(SUPPRESSED, "here")
        },
        source: "vllm/model_executor/models/gemma4_mtp.py",
    },
    // https://github.com/vllm-project/vllm/pull/46426
    Defect {
        releases: Span::between(v(21), v(25)),
        when: |case| is_an_assistant(case) && case.models.draft.quantised,
        code: Code::EngineQuantisation,
        what: "does not build a Gemma 4 assistant with its own quantisation",
        help: "use the unquantised assistant",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("quantization_config"),
        source: "vllm/model_executor/models/gemma4_mtp.py",
    },
    // https://github.com/vllm-project/vllm/pull/49262
    Defect {
        releases: KEEPS_KV_SCALES_OF_1,
        when: |case| reads_a_scaled_cache(case) && !is_modelopt(case),
        code: Code::EngineWeakens,
        what: "has an assistant read the target's FP8 KV cache without its calibrated scales, \
               which about halves acceptance",
        help: "pass `--kv-cache-dtype bfloat16`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/worker/gpu/spec_decode/gemma4/speculator.py",
    },
    Defect {
        releases: KEEPS_KV_SCALES_OF_1,
        when: |case| reads_a_scaled_cache(case) && is_modelopt(case),
        code: Code::EngineAmbiguous,
        what: "has an assistant read the target's FP8 KV cache with scales of 1, which is right \
               only if the target's `k_scale` and `v_scale` are 1",
        help: "pass `--kv-cache-dtype bfloat16`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/worker/gpu/spec_decode/gemma4/speculator.py",
    },
    // In the thread of https://github.com/vllm-project/vllm/issues/48848
    Defect {
        releases: Span::between(v(25), v(30)),
        when: |case| {
            let is_fp8 = case
                .flags
                .text(CACHE)
                .is_some_and(|name| name.starts_with("fp8"));
            is_an_assistant(case) && is_fp8 && !names_a_backend(case)
        },
        code: Code::EngineAmbiguous,
        what: "may choose FlashInfer for an assistant with an FP8 KV cache, and on Hopper GPUs that \
               refuses its sliding windows",
        help: "pass `--attention-backend TRITON_ATTN`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/attention/backends/flashinfer.py",
    },
    Defect {
        releases: Span::from(v(33)),
        when: |case| {
            is_an_assistant(case) && flags::config(case.flags).contains_key(QUANTISED_HEAD)
        },
        code: Code::EngineFlags,
        what: "refuses `draft_lm_head_quantization` for a Gemma 4 assistant",
        help: "remove that key",
        fixes: |_| vec![flags::without_key(QUANTISED_HEAD)],
        at: |_| None,
        source: "vllm/config/speculative.py",
    },
];

pub fn check(case: &mut Case) {
    let model_type = case.draft_config().text("model_type").unwrap_or("none");
    case.require_an_assistant_class("mtp", "model_type", model_type);
}

fn is_an_assistant(case: &Case) -> bool {
    case.models.draft.assistant().is_some()
}

fn runs_on(case: &Case, runner: &str) -> bool {
    is_an_assistant(case) && case.effective.worker == runner
}

fn reads_a_scaled_cache(case: &Case) -> bool {
    let is_fp8 = |name: &str| name == "auto" || name.starts_with("fp8");
    let tensors = case.models.target_files.tensors.iter();
    let mut names = tensors.flat_map(|all| all.by_name.keys());
    is_an_assistant(case)
        && case.flags.text(CACHE).is_none_or(is_fp8)
        && names.any(|name| name.ends_with(".k_scale"))
}

/// Its exports may have scales that were never calibrated.
fn is_modelopt(case: &Case) -> bool {
    let scheme = case.effective.quantisation.target.as_ref();
    scheme.is_some_and(|name| name.starts_with("modelopt"))
}

fn names_a_backend(case: &Case) -> bool {
    let mut flags = ["--attention-backend", "--attention-config", "-ac"].iter();
    flags.any(|flag| case.flags.has_any_key_of(flag))
}

fn suppresses_tokens(case: &Case) -> bool {
    let config = case.models.draft_files.generation_config.as_ref();
    let tokens = config.and_then(|config| config.get(SUPPRESSED)?.as_array());
    tokens.is_some_and(|tokens| !tokens.is_empty())
}

fn captures_whole_graphs(case: &Case) -> bool {
    let settings = ["--compilation-config", "-cc"].map(|flag| object_of(&case.flags.keys(flag)));
    let mut modes = settings.iter().filter_map(|own| own.get("cudagraph_mode"));
    let is_whole = |mode: &Value| mode.to_string().to_uppercase().contains("FULL");
    let level = case.flags.word_of(&["--optimization-level", "-O"]);
    let is_low = |low: &&str| {
        level.is_some_and(|own| own.as_str() == *low) || case.flags.has(&format!("-O{low}"))
    };
    let is_optimised = !["0", "1"].iter().any(is_low);
    !case.flags.has("--enforce-eager") && modes.next().map_or(is_optimised, is_whole)
}
