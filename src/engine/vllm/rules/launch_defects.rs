//! vLLM's known defects that a flag, a key of the speculative config or a variable meets.

use crate::deploy::open;
use crate::engine::vllm::flags;
use crate::engine::vllm::method::is_shorthand;
use crate::engine::vllm::releases::{V2_ONLY, v};
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::from(v(30)),
        when: |case| {
            flags::is_on(case.flags, "enable_adaptive_verification")
                && flags::is_on(case.flags, "use_local_argmax_reduction")
        },
        code: Code::EngineFlags,
        what: "refuses `use_local_argmax_reduction` with adaptive verification",
        help: "remove that key",
        fixes: |_| vec![flags::without_key("use_local_argmax_reduction")],
        at: |_| None,
        source: "vllm/config/speculative.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| rejects_by(case, "synthetic"),
        code: Code::EngineSimulated,
        what: "fakes acceptance with the `rejection_sample_method` `synthetic`, so its text and \
               its figures mean nothing",
        help: "remove that key",
        fixes: |_| vec![flags::without_key(flags::REJECTION)],
        at: |_| None,
        source: "vllm/config/speculative.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| rejects_by(case, "fly"),
        code: Code::EngineLossy,
        what: "with the `rejection_sample_method` `fly` accepts tokens that the target would not \
               have sampled, which changes the output",
        help: "remove that key",
        fixes: |_| vec![flags::without_key(flags::REJECTION)],
        at: |_| None,
        source: "vllm/config/speculative.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.flags.text("--load-format") == Some("dummy"),
        code: Code::EngineSimulated,
        what: "gives both models random weights with the load format `dummy`",
        help: "remove that flag",
        fixes: |_| vec![Fix::remove_flag("--load-format")],
        at: |_| None,
        source: "vllm/model_executor/model_loader/dummy_loader.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| loads_a_dummy_draft(case),
        code: Code::EngineSimulated,
        what: "gives the draft random weights with the load format `dummy`",
        help: "remove `draft_load_config`",
        fixes: |_| vec![flags::without_key("draft_load_config")],
        at: |_| None,
        source: "vllm/model_executor/model_loader/dummy_loader.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| flags::overrides_the_config(case.flags),
        code: Code::EngineAmbiguous,
        what: "changes the target's config with `--hf-overrides`, and the audit went by the \
               stored one",
        help: "check that the draft suits the changed lengths and RoPE",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/config/model.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| is_shorthand(case.release, case.models) && case.flags.has("--revision"),
        code: Code::EngineRevision,
        what: "applies one `--revision` to a speculator and to its verifier, and leaves the \
               draft's weights unpinned",
        help: "serve the target itself, with `--speculative-config` naming the draft and its \
              `revision`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/transformers_utils/config.py",
    },
    Defect {
        releases: V2_ONLY,
        when: |case| {
            let choice = case.flags.variable(flags::RUNNER);
            choice.is_some_and(|choice| choice != "1" && !open::is_open(choice))
        },
        code: Code::EngineFlags,
        what: "has no model runner V1, and refuses any value of VLLM_USE_V2_MODEL_RUNNER but 1",
        help: "unset that variable",
        fixes: |_| vec![Fix::remove_env(flags::RUNNER)],
        at: |_| None,
        source: "vllm/platforms/interface.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.flags.variable("VLLM_MODEL_REDIRECT_PATH").is_some(),
        code: Code::EngineNotAudited,
        what: "may load other models than the named ones, since VLLM_MODEL_REDIRECT_PATH is set",
        help: "unset it, or try the pair on that engine and accept this code with `[[allow]]`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/transformers_utils/utils.py",
    },
];

fn rejects_by(case: &Case, method: &str) -> bool {
    let config = flags::config(case.flags);
    config
        .get(flags::REJECTION)
        .is_some_and(|name| name == method)
}

fn loads_a_dummy_draft(case: &Case) -> bool {
    let config = flags::config(case.flags);
    let nested = config
        .get("draft_load_config")
        .map(|own| &own["load_format"]);
    let format = nested.or(config.get("draft_load_config.load_format"));
    format.is_some_and(|format| format == "dummy")
}
