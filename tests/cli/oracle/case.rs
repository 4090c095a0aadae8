//! A pair and a launch line that a real engine was given. oracle/cases.py made the same edits.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::Project;
use crate::support::model::{Model, Tensor};

/// What the cards of the sound drafts name.
const TARGET: &str = "acme/target";

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub pair: String,
    target: String,
    draft: Option<String>,
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Drop { tensor: String },
    Rename { from: String, to: String },
    Reshape { tensor: String, shape: Vec<usize> },
    Reverse { tensor: String },
    Set { key: Vec<String>, value: Value },
    Unset { key: Vec<String> },
}

impl Edit {
    fn apply(&self, mut model: Model) -> Model {
        match self {
            Self::Drop { tensor } => model.without(tensor),
            Self::Rename { from, to } => model.renaming(|name| {
                let rest = name.strip_prefix(from);
                rest.map_or(name.to_owned(), |rest| format!("{to}{rest}"))
            }),
            Self::Reshape { tensor, shape } => {
                let old = &model.tensors[tensor];
                let doubled = old.values.iter().flat_map(|value| [*value; 2]);
                let new = Tensor::new(shape, Vec::from_iter(doubled)).stored_as(old.dtype);
                model.with_tensor(tensor, new)
            }
            Self::Reverse { tensor } => model.changing(tensor, |values| values.reverse()),
            Self::Set { key, value } => {
                *at(&mut model.config, key) = value.clone();
                model
            }
            Self::Unset { key } => {
                let (last, path) = key.split_last().unwrap();
                let section = at(&mut model.config, path).as_object_mut().unwrap();
                section.shift_remove(last).unwrap();
                model
            }
        }
    }
}

fn at<'a>(config: &'a mut Value, path: &[String]) -> &'a mut Value {
    path.iter().fold(config, |section, key| &mut section[key])
}

impl Case {
    /// Whether an engine that loads these files rightly holds the sound draft's weights.
    pub fn keeps_the_values(&self) -> bool {
        let is_reversal = |edit: &Edit| matches!(edit, Edit::Reverse { .. });
        !self.edits.iter().any(is_reversal)
    }

    /// The target is on the project's hub, so that the draft's card is evidence for it.
    pub fn project(&self) -> Project {
        let project = Project::empty();
        let edited = |fixture: &str| {
            let apply = |model, edit: &Edit| edit.apply(model);
            self.edits.iter().fold(Model::fixture(fixture), apply)
        };
        match &self.draft {
            Some(draft) => {
                project.save("draft", &edited(draft));
                project.hub.publish(TARGET, &Model::fixture(&self.target))
            }
            None => project.hub.publish(TARGET, &edited(&self.target)),
        };
        project.copy("fixtures/families/trained/prompts.jsonl", "prompts.jsonl");
        project
    }

    pub fn line(&self, program: &str) -> String {
        let quoted = |word: &str| shlex::try_quote(word).unwrap().into_owned();
        let variable = |(name, value): (&String, &String)| format!("{name}={}", quoted(value));
        let word =
            |word: &String| quoted(&word.replace("TARGET", TARGET).replace("DRAFT", "./draft"));
        let mut words = Vec::from_iter(self.env.iter().map(variable));
        words.push(program.to_owned());
        words.extend(self.arguments.iter().map(word));
        words.join(" ")
    }
}
