//! Pairs that their publishers have declared, each with the page that says so.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pair::RepoId;

const TABLE: &str = include_str!("catalogue.tsv");

/// Families that moved to a shorter name; cards and configs still have the old one.
const RENAMED: [(&str, &str); 1] = [("meta-llama/Meta-Llama-3.1-", "meta-llama/Llama-3.1-")];

/// A pair that its publisher has declared.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Declared {
    pub target: &'static str,
    pub draft: &'static str,
    pub method: &'static str,
    /// False where the source gives only a display name, which was expanded to this repository.
    /// Such an entry suggests a pairing and proves none.
    pub stated: bool,
    pub source: &'static str,
}

pub fn all() -> impl Iterator<Item = Declared> {
    TABLE.lines().skip(1).map(|line| {
        let [target, draft, method, target_is, source] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            unreachable!("the catalogue is tested");
        };
        Declared {
            target,
            draft,
            method,
            stated: target_is == "stated",
            source,
        }
    })
}

/// One spelling for all the names that a repository has had.
fn key(name: &str) -> String {
    let name = name.to_lowercase();
    (RENAMED.iter()).fold(name, |name, (old, new)| {
        name.replace(&old.to_lowercase(), &new.to_lowercase())
    })
}

pub fn is_same(one: &str, other: &str) -> bool {
    key(one) == key(other)
}

pub fn for_draft(draft: &RepoId) -> Vec<Declared> {
    all()
        .filter(|entry| is_same(entry.draft, &draft.to_string()))
        .collect()
}

/// The target's own entries, and then those of what may be the same model in another precision.
pub fn for_target(target: &RepoId) -> Vec<Declared> {
    let is_alike =
        |entry: &Declared| RepoId::parse(entry.target).is_some_and(|t| look_alike(&t, target));
    let mut entries: Vec<Declared> = all().filter(is_alike).collect();
    entries.sort_by_key(|entry| (!is_same(entry.target, &target.to_string()), !entry.stated));
    entries
}

/// Whether two names differ only in their owner or in words for a number format. It is a hint
/// that they may be one model, and no more.
pub fn look_alike(one: &RepoId, other: &RepoId) -> bool {
    const FORMATS: [&str; 16] = [
        "fp",
        "nvfp",
        "mxfp",
        "bf",
        "int",
        "w4a",
        "w8a",
        "awq",
        "gptq",
        "bnb",
        "4bit",
        "8bit",
        "quantized",
        "dynamic",
        "block",
        "meta",
    ];
    let stem = |repo: &RepoId| {
        let is_format = |word: &&str| {
            let rests = FORMATS
                .iter()
                .filter_map(|format| word.strip_prefix(format));
            rests
                .into_iter()
                .any(|rest| rest.chars().all(|c| c.is_ascii_digit()))
        };
        let name = repo.name.to_lowercase();
        let words = name.split(['-', '_', '.']).filter(|word| !is_format(word));
        words.collect::<Vec<_>>().join("-")
    };
    stem(one) == stem(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_names_two_repositories_and_a_source() {
        for entry in all() {
            assert!(
                RepoId::parse(entry.target)
                    .and(RepoId::parse(entry.draft))
                    .is_some()
            );
            assert!(entry.source.starts_with("https://"), "{entry:?}");
        }
    }

    #[test]
    fn only_number_formats_and_owners_are_passed_over() {
        let alike =
            |one, other| look_alike(&RepoId::parse(one).unwrap(), &RepoId::parse(other).unwrap());
        assert!(alike(
            "google/gemma-4-31B-it",
            "nvidia/Gemma-4-31B-IT-NVFP4"
        ));
        assert!(alike(
            "a/Meta-Llama-3.1-8B-quantized.w4a16",
            "b/Llama-3.1-8B"
        ));
        assert!(!alike("a/Llama-3.1-8B", "a/Llama-3.1-8B-Instruct"));
        assert!(!alike("a/Llama-3.1-8B", "a/Llama-3-8B"));
    }
}
