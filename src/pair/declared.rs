//! A pair as its file and the flags declare it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::engine::EngineTable;
use super::file::{PairFile, TreeTable};
use super::method::Method;
use super::reference::Reference;
use crate::finding::{Document, Finding, Label};

#[derive(Clone, Debug)]
pub struct Pair {
    pub target: Reference,
    /// Absent for the MTP layer inside the target, and while speculation is off.
    pub draft: Option<Reference>,
    pub intent: PairFile,
    /// Absent for a pair that is given by flags alone.
    pub folder: Option<PathBuf>,
    /// Whether it is a launch line, so that what it leaves out is left out of the launch too.
    pub is_launch_line: bool,
    /// What was open in that line, or left out of `intent`.
    pub launch_findings: Vec<Finding>,
    pub deployment: Deployment,
    pub(super) document: Option<Arc<Document>>,
    /// Keys whose value now comes from a flag, so that the file is not blamed for them.
    pub(super) overridden: Vec<&'static str>,
}

/// What a pair that was read from deployment files keeps of them.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// Where each value is written, by the dotted key that a pair file would have for it.
    pub places: BTreeMap<&'static str, Label>,
    /// For the target and the draft, the path under which the engine is given it.
    pub served: [Option<Reference>; 2],
}

/// Flags that take the place of values in the pair file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub method: Option<Method>,
    pub engine: Option<EngineTable>,
    pub tree: TreeTable,
}

impl Pair {
    pub fn unnamed(target: Reference, draft: Option<Reference>) -> Self {
        Self {
            target,
            draft,
            intent: PairFile::default(),
            folder: None,
            is_launch_line: false,
            launch_findings: Vec::new(),
            deployment: Deployment::default(),
            document: None,
            overridden: Vec::new(),
        }
    }

    pub fn with(mut self, flags: &Overrides) -> Self {
        self.overridden.extend(self.intent.take(flags));
        self
    }

    pub fn prompt_file(&self) -> Option<PathBuf> {
        Some(
            self.folder
                .as_ref()?
                .join(self.intent.test.prompts.as_ref()?),
        )
    }

    pub fn speculates(&self) -> bool {
        self.intent.disabled.is_none()
    }

    /// Points at the value of `key` in the pair file or the deployment's, if that is where it comes from.
    pub fn label(&self, key: &[&str], text: impl Into<String>) -> Option<Label> {
        if key.iter().any(|part| self.overridden.contains(part)) {
            return None;
        }
        match &self.document {
            Some(document) => key_label(document, key, text),
            None => Some(Label {
                text: text.into(),
                ..self.deployment.places.get(&*key.join("."))?.clone()
            }),
        }
    }

    /// Whether it was read from deployment files, so that no flag of ours changes it.
    pub fn is_deployed(&self) -> bool {
        !self.deployment.places.is_empty()
    }

    /// As the engine sees it, to which a repository that was downloaded for it is a folder.
    pub fn served_target(&self) -> &Reference {
        self.deployment.served[0].as_ref().unwrap_or(&self.target)
    }

    pub fn served_draft(&self) -> Option<&Reference> {
        self.deployment.served[1].as_ref().or(self.draft.as_ref())
    }
}

impl PairFile {
    /// Gives the keys whose values now come from `flags`.
    pub fn take(&mut self, flags: &Overrides) -> Vec<&'static str> {
        fn take<T: Clone>(value: &mut Option<T>, flag: &Option<T>) -> bool {
            *value = flag.clone().or(value.take());
            flag.is_some()
        }
        let intent = self;
        let tree = &flags.tree;
        // Another release of the same engine keeps its arguments.
        let engine = flags
            .engine
            .clone()
            .map(|flag| match intent.engine.clone() {
                Some(named) if named.name.eq_ignore_ascii_case(&flag.name) => EngineTable {
                    version: flag.version.or(named.version.clone()),
                    ..named
                },
                _ => flag,
            });
        let taken = [
            ("method", take(&mut intent.method, &flags.method)),
            ("engine", take(&mut intent.engine, &engine)),
            ("steps", take(&mut intent.tree.steps, &tree.steps)),
            ("topk", take(&mut intent.tree.topk, &tree.topk)),
            (
                "draft_tokens",
                take(&mut intent.tree.draft_tokens, &tree.draft_tokens),
            ),
        ];
        let keys = taken.into_iter().filter(|(_, taken)| *taken);
        keys.map(|(key, _)| key).collect()
    }
}

pub fn key_label(document: &Arc<Document>, key: &[&str], text: impl Into<String>) -> Option<Label> {
    let root = DeTable::parse(&document.text).ok()?;
    let (first, rest) = key.split_first()?;
    let mut value = root.get_ref().get(*first)?;
    for part in rest {
        value = match value.get_ref() {
            DeValue::Array(items) => items.get(part.parse::<usize>().ok()?)?,
            other => other.get(*part)?,
        };
    }
    Some(Label::new(document, value.span(), text))
}
