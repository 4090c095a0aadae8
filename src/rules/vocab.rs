//! The draft was built for a vocabulary of the target's size.

use super::{Skip, Subject, model_of};
use crate::checkpoint::block::Variant;
use crate::engine;
use crate::finding::{Code, Finding};

/// Embeddings are padded to a multiple of at most a few hundred rows.
const MOST_PADDING: usize = 4096;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = model_of(subject.draft)?;
    let target = model_of(subject.target)?;
    let sizes = format!(
        "the draft's `vocab_size` is {}, and the target's is {}",
        draft.vocab, target.vocab
    );
    let both_tokenizers = subject
        .target
        .vocabulary
        .as_ref()
        .zip(subject.draft.vocabulary.as_ref());
    let finding = if draft.output_vocab() > draft.vocab {
        Finding::new(
            Code::VocabSize,
            format!(
                "`draft_vocab_size` is {}, but {sizes}",
                draft.output_vocab()
            ),
            "a draft vocabulary is a part of the target's; correct the draft's config",
        )
    } else if draft.vocab == target.vocab {
        return Ok(());
    } else if is_lent_a_vocabulary(subject) {
        let help = "this engine uses the target's; make sure that the draft was trained for it";
        Finding::new(Code::EngineAmbiguous, sizes, help)
    } else if draft.is_head() {
        let help = "use a head trained for this target; a head shares its target's token ids";
        Finding::new(Code::VocabSize, sizes, help)
    } else if let Some((ours, theirs)) = both_tokenizers {
        if ours.conflict(theirs).is_some() {
            return Ok(());
        }
        Finding::new(
            Code::VocabPadding,
            format!("{sizes}; their token ids agree, so the difference is padding"),
            "the pair is sound, but vLLM and newer SGLang refuse it until the sizes are equal",
        )
    } else if draft.vocab.abs_diff(target.vocab) > MOST_PADDING {
        let help = "use a draft that was trained with the target's tokenizer";
        Finding::new(
            Code::VocabSize,
            format!("{sizes}, too far apart to be padding"),
            help,
        )
    } else {
        return Err(Skip(format!(
            "{sizes}, and without both tokenizers padding cannot be told from another vocabulary"
        )));
    };
    let finding = finding.at(draft.sizes.label("vocab_size", "the draft's"));
    findings.push(finding.at(target.sizes.label("vocab_size", "the target's")));
    Ok(())
}

/// Whether the draft has no tensor for each token, and its engine never reads its `vocab_size`.
pub fn is_lent_a_vocabulary(subject: &Subject) -> bool {
    let draft = subject
        .draft
        .model
        .as_ref()
        .and_then(|model| model.dflash());
    draft.is_some_and(|draft| draft.variant == Variant::Plain && !draft.head.own_head)
        && engine::rules_for(subject.pair).is_some_and(|rules| rules.lends_dflash_a_vocabulary())
}
