//! vLLM loads each part of the pair at the revision that was audited.

use crate::engine::Case;
use crate::engine::vllm::flags::{self, CONFIG};
use crate::engine::vllm::method;
use crate::finding::Code;
use crate::source::Origin;

pub fn check(case: &mut Case) {
    weights(case);
    tokenizer_and_code(case);
}

fn weights(case: &mut Case) {
    let pair = case.models.pair;
    let commit = case.draft_commit();
    // The table of defects has a speculator that is served with a revision.
    let is_defect = method::is_shorthand(case.release, case.models) && case.flags.has("--revision");
    if case.lets_the_draft_float() && !is_defect {
        let floating = if pair.draft.is_some() {
            "the draft"
        } else {
            "the MTP layer, for which it opens the repository again,"
        };
        let what = format!("pins only the target with `--revision`; {floating} follows `main`");
        let fix = case.pin_the_draft();
        case.report(
            Code::EngineRevision,
            what,
            format!("add `\"revision\": \"{commit}\"` to `{CONFIG}`"),
        )
        .fixed_by(fix);
    }
}

/// vLLM lets a model's tokenizer and code have revisions of their own.
fn tokenizer_and_code(case: &mut Case) {
    let models = case.models;
    let config = flags::config(case.flags);
    let of_the_draft = config.get("code_revision").and_then(|value| value.as_str());
    let of_the_target = |flag, part| {
        (
            flag,
            part,
            case.flags.text(flag),
            models.target_files,
            &case.effective.revision.target,
        )
    };
    for (setting, part, revision, files, audited) in [
        of_the_target("--tokenizer-revision", "tokenizer"),
        of_the_target("--code-revision", "code"),
        (
            "code_revision",
            "code",
            of_the_draft,
            models.draft_files,
            &case.effective.revision.draft,
        ),
    ] {
        if let (Some(revision), Origin::Hub { commit, .. }) = (revision, &files.origin)
            && revision != commit
            && Some(revision) != audited.as_deref()
        {
            let what = format!(
                "takes the {}'s {part} from `{revision}` with `{setting}`, and the audit \
                 read {commit}",
                files.side
            );
            case.report(
                Code::EngineNotAudited,
                what,
                format!("remove it, or set it to {commit}"),
            );
        }
    }
}
