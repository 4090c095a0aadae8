//! What a model card says of its model's origin and licence.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::budget::BudgetBreach;

use super::claim::{Claim, Witness};
use super::prose;
use crate::finding::{Document, Label};
use crate::support::limits::{YAML_ALIASES, YAML_NESTING, YAML_NODES};
use crate::support::sniff;

const MOST_NAMES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Card {
    document: Option<Arc<Document>>,
    pub base_models: Vec<Claim>,
    /// `finetune`, `quantized`, `adapter` or `merge`, where the author says so.
    pub relation: Option<String>,
    pub licence: Option<String>,
    /// Why the front matter could not be read.
    pub fault: Option<String>,
}

#[derive(Default, Deserialize)]
struct FrontMatter {
    base_model: Option<Names>,
    base_model_relation: Option<Names>,
    license: Option<Names>,
    license_name: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
    Other(IgnoredAny),
}

impl FrontMatter {
    fn parse(yaml: &str) -> Result<Self, String> {
        let mut options = serde_saphyr::options! {
            with_snippet: false,
            // Only a key that is read here has to be given once.
            duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
            non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_depth: YAML_NESTING.most,
                max_nodes: YAML_NODES.most,
                max_aliases: YAML_ALIASES.most,
                enforce_alias_anchor_ratio: false,
            },
        };
        options.alias_limits.max_total_replayed_events = 2 * YAML_NODES.most;
        let matter = serde_saphyr::from_str_with_options::<Option<Self>>(yaml, options);
        matter
            .map(Option::unwrap_or_default)
            .map_err(|cause| in_words(&cause))
    }
}

fn in_words(cause: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, Budget};
    match cause {
        AliasError { error, .. } => in_words(error),
        Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => YAML_NESTING.refusal(),
        Budget {
            breach: BudgetBreach::Aliases { .. },
            ..
        } => YAML_ALIASES.refusal(),
        Budget { .. } | AliasReplayLimitExceeded { .. } => YAML_NODES.refusal(),
        other => other.to_string().lines().take(1).collect(),
    }
}

fn listed(names: Option<Names>) -> Vec<String> {
    let mut names = match names {
        Some(Names::One(name)) => vec![name],
        Some(Names::Many(names)) => names,
        Some(Names::Other(_)) | None => Vec::new(),
    };
    names.retain(|name| !name.trim().is_empty());
    names
}

impl Card {
    pub fn parse(document: Document) -> Self {
        let document = Arc::new(document);
        let mut card = Self {
            document: Some(Arc::clone(&document)),
            ..Self::default()
        };
        if let Some(what) = sniff::certain(document.text.as_bytes()) {
            card.fault = Some(what.to_owned());
        }
        let yaml = front_matter(&document.text).unwrap_or_default();
        let matter = match FrontMatter::parse(yaml) {
            Ok(matter) => matter,
            Err(cause) => {
                card.fault = Some(cause);
                return card;
            }
        };
        let key_at = document.text.find("base_model:").unwrap_or(0);
        let named = |name: &String| {
            let start = document.text[key_at..].find(name).map(|at| key_at + at);
            claim(&document, name, start.map(|at| at..at + name.len()))
        };
        card.base_models = listed(matter.base_model)
            .iter()
            .take(MOST_NAMES)
            .map(named)
            .collect();
        card.relation = listed(matter.base_model_relation)
            .first()
            .map(|r| r.to_lowercase());
        // `license: other` leaves the name to a second key.
        let mut licences = [listed(matter.license_name), listed(matter.license)].into_iter();
        card.licence = licences
            .find(|names| !names.is_empty())
            .map(|names| names.join(", "));
        card
    }

    /// The models that the text seems to name as the target.
    pub fn in_prose(&self) -> Vec<Claim> {
        let Some(document) = &self.document else {
            return Vec::new();
        };
        let named = |span: Range<usize>| claim(document, &document.text[span.clone()], Some(span));
        let spans = prose::targets(&document.text).into_iter();
        let mut claims: Vec<Claim> = spans.take(MOST_NAMES).map(named).collect();
        claims.dedup_by(|one, other| one.name == other.name);
        claims
    }
}

fn claim(document: &Arc<Document>, name: &str, span: Option<Range<usize>>) -> Claim {
    let label = span.map(|span| Label::new(document, span, "named here"));
    let mut claim = Claim::new(name, Witness::File(document.file.clone()), label);
    if claim.repo.is_some() && claim.commit.is_none() {
        claim.commit = prose::commit_of(&claim.name, &document.text);
    }
    claim
}

pub(super) fn front_matter(card: &str) -> Option<&str> {
    let (opening, rest) = card.trim_start().split_once('\n')?;
    let is_open = opening.trim_end() == "---" && !rest.starts_with("---");
    let end = rest.find("\n---").filter(|_| is_open)?;
    Some(&rest[..end])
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
            line_ends: Default::default(),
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
        for path in ["/mnt/me/llama/", "checkpoints/llama", "./llama"] {
            let claim = &card(&format!("---\nbase_model: {path}\n---")).base_models[0];
            assert_eq!((&*claim.name, &claim.repo), ("llama", &None));
        }
    }

    #[test]
    fn the_licence_is_the_most_specific_name_given() {
        let licence = |keys: &str| card(&format!("---\n{keys}\n---")).licence;
        assert_eq!(licence("license: mit").unwrap(), "mit");
        assert_eq!(
            licence("license: other\nlicense_name: qwen").unwrap(),
            "qwen"
        );
        assert_eq!(licence("license: {odd: 1}"), None);
    }

    #[test]
    fn broken_front_matter_is_remembered() {
        assert!(card("---\nbase_model: [a/b\n---\n").fault.is_some());
        assert!(card("No front matter.").fault.is_none());
    }
}
