//! vLLM's known defects that a Gemma 4 assistant meets.

use serde_json::Value;

use crate::engine::flags::object_of;
use crate::engine::vllm::flags;
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};

const RUNNER: &str = "VLLM_USE_V2_MODEL_RUNNER";
const SUPPRESSED: &str = "suppress_tokens";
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

fn suppresses_tokens(case: &Case) -> bool {
    let config = case.models.draft_files.generation_config.as_ref();
    let tokens = config.and_then(|config| config.get(SUPPRESSED)?.as_array());
    tokens.is_some_and(|tokens| !tokens.is_empty())
}

fn captures_whole_graphs(case: &Case) -> bool {
    let settings = ["--compilation-config", "-cc"].map(|flag| object_of(&case.flags.keys(flag)));
    let mut modes = settings.iter().filter_map(|own| own.get("cudagraph_mode"));
    let is_whole = |mode: &Value| mode.to_string().to_uppercase().contains("FULL");
    let is_optimised = !matches!(case.flags.text("--optimization-level"), Some("0" | "1"));
    !case.flags.has("--enforce-eager") && modes.next().map_or(is_optimised, is_whole)
}
