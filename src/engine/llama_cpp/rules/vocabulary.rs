//! The test that every build makes of a standalone draft's vocabulary (common/speculative.cpp).

use crate::checkpoint::GgufVocabulary;
use crate::engine::FlagCase;
use crate::engine::ggufs::Ggufs;
use crate::finding::Code;
use crate::pair::Method;

const MOST_SIZE_DIFFERENCE: usize = 128;
const FIRST_COMPARED_ID: usize = 5;

pub fn check(case: &mut FlagCase, ggufs: Ggufs, method: Method) {
    let both = ggufs
        .target
        .vocabulary
        .as_ref()
        .zip(ggufs.draft.vocabulary.as_ref());
    let both = both.filter(|_| method == Method::Standalone);
    let Some(cause) = both.and_then(|(target, draft)| difference(target, draft)) else {
        return;
    };
    let (code, outcome) = if case.release.can("does", "drops-another-vocabulary") {
        (Code::EngineVocab, "serves without speculation")
    } else if case.release.can("does", "translates-tokens") {
        (
            Code::EngineNotAudited,
            "translates each draft through its text, which draftlock does not run",
        )
    } else {
        (Code::EngineVocab, "does not start")
    };
    let help = "use a draft with the target's tokenizer, or convert both with one release";
    case.report(code, format!("{outcome}, since {cause}"), help);
}

fn difference(target: &GgufVocabulary, draft: &GgufVocabulary) -> Option<String> {
    let differs = |what: &str, of: &dyn Fn(&GgufVocabulary) -> String| {
        let [ours, theirs] = [target, draft].map(of);
        (ours != theirs)
            .then(|| format!("{what} is {ours} for the target and {theirs} for the draft"))
    };
    let id = |id: Option<u64>| id.map_or("none".to_owned(), |id| format!("id {id}"));
    let are_far_apart = target.tokens.len().abs_diff(draft.tokens.len()) > MOST_SIZE_DIFFERENCE;
    let mut both = target
        .tokens
        .iter()
        .zip(&draft.tokens)
        .enumerate()
        .skip(FIRST_COMPARED_ID);
    differs("the type of tokenizer", &|own| format!("{:.40}", own.kind))
        .or_else(|| differs("the token that begins a text", &|own| id(own.added_bos)))
        .or_else(|| {
            differs("the token that is added after a text", &|own| {
                id(own.added_eos)
            })
        })
        .or_else(|| {
            let sizes = differs("the vocabulary's size", &|own| own.tokens.len().to_string());
            Some(format!(
                "{}, more than {MOST_SIZE_DIFFERENCE} apart",
                sizes.filter(|_| are_far_apart)?
            ))
        })
        .or_else(|| {
            let (id, (ours, theirs)) = both.find(|(_, (ours, theirs))| ours != theirs)?;
            Some(format!(
                "id {id} is `{ours:.80}` for the target and `{theirs:.80}` for the draft"
            ))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_its_comparisons_has_llama_cpps_bounds() {
        let target = GgufVocabulary {
            kind: "BPE".to_owned(),
            added_bos: Some(1),
            added_eos: None,
            tokens: (0..200).map(|id| id.to_string()).collect(),
        };
        let after = |change: fn(&mut GgufVocabulary)| {
            let mut draft = target.clone();
            change(&mut draft);
            difference(&target, &draft).unwrap_or_default()
        };
        assert_eq!(after(|own| own.tokens[4].push('!')), "");
        assert!(after(|own| own.tokens[5].push('!')).starts_with("id 5 is `5`"));
        assert_eq!(after(|own| own.tokens.truncate(72)), "");
        assert!(after(|own| own.tokens.truncate(71)).ends_with("more than 128 apart"));
        assert!(after(|own| own.added_bos = Some(2)).contains("begins a text"));
        assert!(after(|own| own.added_bos = None).contains("begins a text"));
        assert!(after(|own| own.added_eos = Some(2)).contains("after a text"));
        assert!(after(|own| own.kind = "SentencePiece".to_owned()).contains("type"));
    }
}
