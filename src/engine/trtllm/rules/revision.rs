//! The draft is loaded at the revision that was audited (llmapi/llm_utils.py).

use crate::engine::Case;
use crate::finding::Code;

pub fn check(case: &mut Case) {
    if case.models.pair.draft.is_some() && case.lets_the_draft_float() {
        let what = "pins only the target with `--revision`, and has no setting for the revision \
                    of a draft, which follows `main`";
        let help = format!(
            "download the draft with `hf download --revision {} --local-dir FOLDER`, and give \
             `speculative_model` that folder",
            case.draft_commit()
        );
        case.report(Code::EngineRevision, what, help);
    }
}
