//! How vLLM's classes build the modules of a quantised model.

mod drafts;
mod schemes;

use crate::engine::case::Case;
use crate::engine::forms::{Forms, Subject};
use crate::finding::Code;

pub static FORMS: Forms = Forms {
    rows: &[schemes::SCHEMES, schemes::NAMES, drafts::MTP, drafts::HEADS],
    takes_the_targets_scheme: schemes::takes_the_targets,
    reads: schemes::reads,
};

/// The kernels of these two schemes take only 16 bits.
pub fn check(case: &mut Case) {
    let sides = Subject::both(case.release, case.models);
    let refused = sides.iter().find(|side| side.has(&["awq", "gptq"]));
    if let Some(quantisation) = refused.and_then(|side| side.quantisation)
        && case.effective.dtype.target == "float32"
    {
        let what = format!("refuses {} in float32", quantisation.scheme);
        let help = "pass `--dtype float16`, or remove the `quantization_config` if no weight is \
                    quantised";
        case.report(Code::EngineQuantisation, what, help)
            .at(quantisation.label(None));
    }
}
