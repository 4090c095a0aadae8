//! What a model card or config says the model was made from.

use std::sync::Arc;

use regex::Regex;
use serde::Deserialize;

use super::json::Section;
use crate::finding::{Document, Label};
use crate::pair::{RepoId, parse_hub};

/// A statement that names another model.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    /// Absent where the name is no repository, such as a training-time path.
    pub repo: Option<RepoId>,
    pub commit: Option<String>,
    /// The file that makes the statement.
    pub file: String,
    pub label: Option<Label>,
}

#[derive(Clone, Debug, Default)]
pub struct Card {
    pub base_models: Vec<Claim>,
    /// `finetune`, `quantized`, `adapter` or `merge`, where the author says so.
    pub relation: Option<String>,
    /// Why the front matter could not be read.
    pub fault: Option<String>,
}

#[derive(Default, Deserialize)]
struct FrontMatter {
    base_model: Option<OneOrMany>,
    base_model_relation: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl Card {
    pub fn parse(document: Document) -> Self {
        let document = Arc::new(document);
        let Some(yaml) = front_matter(&document.text) else {
            return Self::default();
        };
        let matter = match serde_saphyr::from_str::<Option<FrontMatter>>(yaml) {
            Ok(matter) => matter.unwrap_or_default(),
            Err(cause) => {
                return Self {
                    fault: cause.to_string().lines().next().map(str::to_owned),
                    ..Self::default()
                };
            }
        };
        let names = match matter.base_model {
            Some(OneOrMany::One(name)) => vec![name],
            Some(OneOrMany::Many(names)) => names,
            None => Vec::new(),
        };
        let key_at = document.text.find("base_model:").unwrap_or(0);
        let claim = |name: &String| {
            let start = document.text[key_at..].find(name).map(|at| key_at + at);
            let label = start.map(|at| Label::new(&document, at..at + name.len(), "named here"));
            let mut claim = Claim::new(name, &document.file, label);
            let in_prose = (claim.repo.as_ref()).and_then(|repo| commit_of(repo, &document.text));
            claim.commit = claim.commit.or(in_prose);
            claim
        };
        let names = names.iter().filter(|name| !name.trim().is_empty());
        Self {
            base_models: names.map(claim).collect(),
            relation: matter.base_model_relation,
            fault: None,
        }
    }
}

impl Claim {
    fn new(name: &str, file: &str, label: Option<Label>) -> Self {
        let (repo, revision) = parse_hub(name).ok().unzip();
        // Only the end of a path is kept: the rest describes somebody's machine.
        let tail = name.trim_end_matches('/').rsplit(['/', '\\']).next();
        Self {
            name: (repo.as_ref()).map_or(tail.unwrap_or(name).to_owned(), RepoId::to_string),
            repo,
            commit: revision.flatten().filter(|r| crate::pair::is_commit(r)),
            file: file.to_owned(),
            label,
        }
    }

    /// The verifier of a config in the speculators format.
    pub fn in_config(config: &Section) -> Option<Self> {
        let verifier = config.section("speculators_config")?.section("verifier")?;
        let label = verifier.label("name_or_path", "named here");
        Some(Self::new(
            verifier.text("name_or_path")?,
            super::CONFIG,
            label,
        ))
    }
}

fn front_matter(card: &str) -> Option<&str> {
    let (opening, rest) = card.trim_start().split_once('\n')?;
    let end = rest.find("\n---").filter(|_| opening.trim_end() == "---")?;
    Some(&rest[..end])
}

/// The commit in "`owner/name` at commit `HEX`", or in "owner/name@HEX".
fn commit_of(repo: &RepoId, card: &str) -> Option<String> {
    let name = regex::escape(&repo.to_string());
    let between = r"(?:@|[\s`*,(]+(?:at\s+)?(?:commit|revision)[\s`*:]+)";
    let pattern = Regex::new(&format!(r"(?i){name}{between}([0-9a-f]{{7,40}})\b")).ok()?;
    Some(pattern.captures(card)?[1].to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Side;

    fn card(text: &str) -> Card {
        Card::parse(Document {
            side: Side::Draft,
            file: "README.md".into(),
            title: "README.md".into(),
            text: text.into(),
            verbatim: true,
        })
    }

    fn names(text: &str) -> Vec<String> {
        let claims = card(text).base_models;
        claims.into_iter().map(|claim| claim.name).collect()
    }

    #[test]
    fn base_model_is_a_string_or_a_list() {
        assert_eq!(names("---\nbase_model: 'a/b'\n---\n"), ["a/b"]);
        assert_eq!(
            names("\n--- \nbase_model:\n- a/b\n- c/d\n---"),
            ["a/b", "c/d"]
        );
        assert_eq!(names("---\nbase_model: https://hf.co/a/b\n---"), ["a/b"]);
        assert!(names("---\nbase_model:\n---\n").is_empty());
        assert!(names("# Title\n\nbase_model: a/b\n---\n").is_empty());
    }

    #[test]
    fn a_path_is_no_repository_and_only_its_end_is_kept() {
        let claim = &card("---\nbase_model: /mnt/me/llama/\n---").base_models[0];
        assert_eq!((&*claim.name, &claim.repo), ("llama", &None));
    }

    #[test]
    fn only_a_commit_beside_the_name_is_the_targets() {
        let commit = |prose: &str| {
            let text = format!("---\nbase_model: a/b\n---\n{prose}");
            card(&text).base_models.remove(0).commit
        };
        assert_eq!(
            commit("For\n`a/b` at commit `12fd25f`.").unwrap(),
            "12fd25f"
        );
        assert_eq!(commit("For a/b, with x/trainer at commit 12fd25f."), None);
    }

    #[test]
    fn broken_front_matter_is_remembered() {
        assert!(card("---\nbase_model: [a/b\n---\n").fault.is_some());
    }
}
