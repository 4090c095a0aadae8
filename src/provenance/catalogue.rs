//! Pairs that their publishers have declared, each with the page that says so.

use schemars::JsonSchema;
use serde::Serialize;

use super::name_similarity::look_alike;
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
    RENAMED.iter().fold(name, |name, (old, new)| {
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
}
