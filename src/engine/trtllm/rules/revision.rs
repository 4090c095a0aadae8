//! The draft and the tokenizer are loaded at the revisions that were audited (llmapi/llm_utils.py).

use crate::engine::Case;
use crate::finding::Code;
use crate::pair::Reference;

pub fn check(case: &mut Case) {
    draft(case);
    tokenizer(case);
}

/// One from another repository is every engine's rule.
fn tokenizer(case: &mut Case) {
    let is_the_targets = Reference::parse(&case.effective.tokenizer).is_ok_and(|own| {
        matches!(own, Reference::Hub { .. }) && own.is_same_model(&case.models.pair.target)
    });
    if is_the_targets && case.effective.revision.target.as_deref() != Some("main") {
        let what =
            "opens the repository of `--tokenizer` at `main`, whatever the target's revision";
        let help = "remove `--tokenizer`, so that the target's own files are read";
        case.report(Code::EngineNotAudited, what, help);
    }
}

fn draft(case: &mut Case) {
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
