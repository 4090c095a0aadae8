//! SGLang gives the draft the embedding and the output head that it was trained with.

use crate::checkpoint::{Model, Names};
use crate::engine::case::Case;
use crate::engine::sglang::effective;
use crate::finding::{Code, Fix};

pub fn check(case: &mut Case) {
    if case.models.draft.assistant().is_none() {
        case.check_replaced_embedding();
    }
    tied_head(case);
    if case.models.draft.eagle3().is_some() {
        output_head(case);
    }
}

pub fn tied_head(case: &mut Case) {
    let draft = case.models.draft;
    if draft.tied && draft.eagle3().is_some() && draft.output_vocab() < draft.vocab {
        let what = format!(
            "replaces the draft's head of {} rows with an embedding of {}, since \
             `tie_word_embeddings` is true",
            draft.output_vocab(),
            draft.vocab
        );
        let help = "set `tie_word_embeddings` to false in the draft's config";
        let label = draft.sizes.label("tie_word_embeddings", "tied here");
        case.report(Code::TiedHead, what, help)
            .at(label)
            .fixed_by([untied(draft)]);
    }
}

fn untied(draft: &Model) -> Fix {
    draft.sizes.set("tie_word_embeddings", false)
}

fn output_head(case: &mut Case) {
    let models = case.models;
    let label = case.draft_tensor(Names::HEAD);
    let ships = models.draft_ships(Names::HEAD);
    let has_rows_of_its_own = case.draft_config().get("draft_vocab_size").is_some();
    let config = case.draft_config();
    let (what, help, fix) = if effective::overwrites_head(models) {
        (
            "with the target's, since `draft_vocab_size` is not set",
            "set it to the head's rows",
            config.set("draft_vocab_size", models.head_rows()),
        )
    } else if ships && models.draft.tied && models.draft.output_vocab() == models.draft.vocab {
        (
            "with the embedding, since `tie_word_embeddings` is true",
            "set that to false",
            untied(models.draft),
        )
    } else if !ships
        && has_rows_of_its_own
        && !models.draft.tied
        && models.draft.output_vocab() == models.draft.vocab
    {
        let what = "borrows the target's head only when `draft_vocab_size` is null; the draft \
                    ships no `lm_head.weight`, so its head stays unloaded";
        case.report(
            Code::EngineWrongSide,
            what,
            "set `draft_vocab_size` to null",
        )
        .at(label);
        return;
    } else {
        return;
    };
    case.report(
        Code::EngineWrongSide,
        format!("replaces the `lm_head.weight` that the draft ships {what}"),
        help,
    )
    .at(label)
    .fixed_by([fix]);
}
