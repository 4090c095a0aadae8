//! The draft can run on the last stage of the target's pipeline.

use crate::checkpoint::Kind;
use crate::engine::Span;
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::flags::{self, PIPELINE};
use crate::engine::vllm::releases::v;
use crate::finding::Code;

/// Before, the draft's class must itself be one that can be cut into stages, and the other stages
/// never learn what it drafted. vllm/config/speculative.py;
/// https://github.com/vllm-project/vllm/pull/50514
const DRAFT_HAS_ONE_STAGE: Span = Span::from(v(30));
const WITHOUT: &str = "use `--tensor-parallel-size` in place of the pipeline";

pub fn check(case: &mut Case) {
    if flags::size(case.flags, PIPELINE) == 1 {
        return;
    }
    let is_old = !case.has(DRAFT_HAS_ONE_STAGE);
    let (code, what) = if is_old && !has_stages(case) {
        let what = "asks the draft's class to support pipeline parallelism, which it does not";
        (Code::EngineFlags, what)
    } else if case.effective.worker == "V1" {
        // vllm/v1/worker/gpu_model_runner.py; https://github.com/vllm-project/vllm/issues/49355
        let what = "crashes on model runner V1, which looks for the draft on every pipeline stage";
        (Code::EngineFlags, what)
    } else if is_old {
        let what = "does not send the drafted tokens to the pipeline's earlier stages";
        (Code::EngineAmbiguous, what)
    } else {
        return taps(case);
    };
    let help = if is_old {
        format!("{WITHOUT}, or {}", use_a_release_in(DRAFT_HAS_ONE_STAGE))
    } else {
        format!("{WITHOUT}, or drop what keeps it from model runner V2")
    };
    case.report(code, format!("with `{PIPELINE}` {what}"), help);
}

fn has_stages(case: &Case) -> bool {
    match case.models.draft.kind {
        Kind::Language => true,
        Kind::Mtp(_) => case.target_can("mtp-pipeline"),
        _ => false,
    }
}

/// vllm/v1/worker/gpu/spec_decode/eagle/eagle3_utils.py
fn taps(case: &mut Case) {
    const RELAYS: &str = "aux-pipeline";
    let class = case.models.target_class();
    let is_tapped = !case.effective.taps.is_empty() && case.release.can("aux", class);
    // A multimodal class may build its language model from the config.
    let wraps_one_that_does = !case.models.target.sizes.is_root()
        && ["llama", "mistral", "qwen2", "qwen3"].contains(&&*case.models.target.family);
    if is_tapped && !case.release.can(RELAYS, class) && !wraps_one_that_does {
        let what = format!(
            "cannot pass the inner states of a {class} target along a pipeline (`{PIPELINE}`)"
        );
        let help = match case.release.span(RELAYS, class) {
            Some(span) => format!("{WITHOUT}, or {}", use_a_release_in(span)),
            None => WITHOUT.to_owned(),
        };
        case.report(Code::EngineFlags, what, help);
    }
}
