//! The target's tokenizer and chat template are the ones in use, and the draft agrees with them.

use super::{Skip, Subject};
use crate::checkpoint::{Checkpoint, TOKENIZER, Vocabulary};
use crate::engine::Release;
use crate::finding::{Code, Finding};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let target = subject.target;
    let draft = subject.draft;
    let standalone = draft.model.as_ref().is_some_and(|model| !model.is_head());
    // A head needs no tokenizer of its own, and no engine would open it. The target's then only
    // has to be there; beside a STANDALONE draft's, it has to be read.
    for checkpoint in [Some(target), standalone.then_some(draft)]
        .into_iter()
        .flatten()
    {
        findings
            .extend(absence(checkpoint).filter(|_| standalone || target.tokenizer_file.is_none()));
        findings.extend(overflow(checkpoint));
    }
    let release = Release::named_by(subject.pair);
    let maps_ids = |release: &Release| release.rules().maps_token_ids(release);
    if let (Some(ours), Some(theirs)) = (&target.vocabulary, &draft.vocabulary)
        && !(standalone && Release::possible_for(subject.pair).iter().any(maps_ids))
    {
        findings.extend(difference(ours, theirs));
    }

    let is_given_one = release.is_some_and(|release| release.flags.has("--chat-template"));
    match (&target.chat.template, &draft.chat.template) {
        (None, _) if target.vocabulary.is_some() && target.defects.is_empty() && !is_given_one => {
            findings.push(Finding::new(
                Code::NoTemplate,
                "the target has no chat template, so prompts are sent as plain text",
                "nothing to do for a base model; a draft trained on chat accepts less without one",
            ))
        }
        (Some(ours), Some(theirs)) if ours.source != theirs.source => findings.push(Finding::new(
            Code::TemplateDiffers,
            format!(
                "the draft's chat template, in {}, differs from the target's, in {}",
                theirs.file, ours.file
            ),
            "engines use the target's; check that the draft was trained on prompts like those",
        )),
        _ => {}
    }
    Ok(())
}

fn absence(checkpoint: &Checkpoint) -> Option<Finding> {
    let Checkpoint { side, origin, .. } = checkpoint;
    (!checkpoint.files.contains_key(TOKENIZER) && checkpoint.gguf.is_none()).then(|| {
        Finding::new(
            Code::NoTokenizer,
            format!("the {side}, {origin}, has no {TOKENIZER}, so its token ids are unknown"),
            format!("add the {TOKENIZER} that the {side} was trained with"),
        )
    })
}

/// Ids for which the model has no embedding.
fn overflow(checkpoint: &Checkpoint) -> Option<Finding> {
    let vocabulary = checkpoint.vocabulary.as_ref()?;
    let model = checkpoint.model.as_ref()?;
    let beyond = || vocabulary.tokens.range(model.vocab as u32..);
    let ordinary = beyond().find(|(id, _)| !vocabulary.added.contains(id));
    let (code, help) = match ordinary {
        Some(_) => (
            Code::VocabSize,
            "this is another model's tokenizer; restore its own",
        ),
        None => (
            Code::BeyondEmbedding,
            "a prompt with this token crashes an engine; keep it out",
        ),
    };
    let (id, token) = ordinary.or(beyond().next())?;
    let message = format!(
        "the {}'s tokenizer gives {token:?} the id {id}, but its `vocab_size` is {}",
        checkpoint.side, model.vocab
    );
    let finding = Finding::new(code, message, help).at(vocabulary.label(*id, "has no embedding"));
    Some(finding.at(model.sizes.label("vocab_size", "the embedding's size")))
}

fn difference(target: &Vocabulary, draft: &Vocabulary) -> Option<Finding> {
    let (code, id, help) = match target.conflict(draft) {
        Some(id) => (
            Code::IdsDiffer,
            id,
            "use a draft that was trained with the target's tokenizer",
        ),
        None => (
            Code::AddedTokensDiffer,
            target.differing(draft).next()?,
            "the draft will guess badly around these tokens; the rest agree",
        ),
    };
    let spelling = |side: &Vocabulary| match side.tokens.get(&id) {
        Some(token) => format!("{token:?}"),
        None => "unused".to_owned(),
    };
    let message = format!(
        "id {id} is {} for the target and {} for the draft; in all they differ on {}",
        spelling(target),
        spelling(draft),
        crate::support::text::count(target.differing(draft).count(), "id")
    );
    let finding = Finding::new(code, message, help).at(draft.label(id, "the draft's"));
    Some(finding.at(target.label(id, "the target's")))
}
