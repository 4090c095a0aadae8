//! A server that a deployment file starts, as its engine reads it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::models::{self, Unknown};
use super::reading::Reading;
use super::router;
use crate::deploy::{Image, Model, Place, Started, Text};
use crate::engine::version::Version;
use crate::finding::{Label, Side};
use crate::pair::{EngineTable, Mounts, Reference};
use crate::support::secrets;

/// What the user says of the things that the files leave open.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub variables: BTreeMap<String, String>,
    pub mounts: Mounts,
    /// For the servers whose files name no release.
    pub releases: Vec<EngineTable>,
}

#[derive(Clone, Debug)]
pub struct Deployed {
    pub started: Started,
    pub reading: Reading,
    /// Whether a router starts it, from a section of a file.
    pub is_a_preset: bool,
    pub(super) given: Arc<Given>,
}

impl Deployed {
    pub(super) fn of(started: Started, given: &Arc<Given>) -> Option<Self> {
        Some(Self {
            reading: Reading::of(&started.process)?,
            is_a_preset: false,
            given: Arc::clone(given),
            started,
        })
    }

    /// The one server, or those that a router starts.
    pub(super) fn all_of(started: Started, given: &Arc<Given>) -> Vec<Self> {
        let Some(server) = Self::of(started, given) else {
            return Vec::new();
        };
        let started = &server.started;
        let Some(presets) = router::servers_of(&started.process, &server.reading) else {
            return vec![server];
        };
        let preset = |(name, process): (String, _)| {
            let router = started.name.iter().map(|own| format!("{own}/"));
            let started = Started {
                name: Some(router.chain([name]).collect()),
                at: started.at.clone(),
                copies: Vec::new(),
                process,
            };
            Some(Self {
                is_a_preset: true,
                ..Self::of(started, given)?
            })
        };
        presets.into_iter().filter_map(preset).collect()
    }

    /// The same server, with other words of the user's.
    pub fn with(&self, given: Given) -> Self {
        Self {
            given: Arc::new(given),
            ..self.clone()
        }
    }

    /// Each worker of a leader, as a server of its own.
    pub fn workers(&self) -> impl Iterator<Item = Self> {
        self.started.copies.iter().filter_map(|process| {
            let started = Started {
                process: process.clone(),
                copies: Vec::new(),
                ..self.started.clone()
            };
            Self::of(started, &self.given)
        })
    }

    pub fn mounts(&self) -> &Mounts {
        &self.given.mounts
    }

    /// Whether it is the user who says what this path holds.
    pub fn is_mounted(&self, path: &str) -> bool {
        models::mounted(self.place(), self.mounts(), path).is_some()
    }

    /// What the engine would load if it were given this path.
    pub fn model_at(&self, path: &str) -> Option<Reference> {
        models::reference(self.place(), self.mounts(), &path.into(), None).ok()
    }

    pub fn place(&self) -> &Place {
        &self.started.process.place
    }

    /// Whether it or one of its workers does, or may by something that cannot be read.
    pub fn speculates(&self) -> bool {
        self.reading.may_speculate() || self.workers().any(|worker| worker.speculates())
    }

    /// As the files state it, with the tag or pin that does.
    pub fn release(&self) -> Option<(Version, &Text)> {
        let names = self.reading.engine.engine().reader().image_names;
        let is_in_a_mirror = |image: &Image| {
            let registry = image.owner.split('/').next().unwrap_or_default();
            registry.contains(['.', ':']) && names.contains(&&*image.name)
        };
        self.reading.release(self.place(), is_in_a_mirror)
    }

    /// That of the files, or else the one that the user gave.
    pub fn version(&self) -> Option<String> {
        let key = self.reading.engine.key();
        let given = self.given.releases.iter().rfind(|table| table.name == key);
        let own = self.release().map(|(version, _)| version.to_string());
        own.or_else(|| given?.version.clone())
    }

    /// The name or path that the engine is given for one side, and its revision.
    pub fn named(&self, side: Side) -> Option<(&Text, Option<&Text>)> {
        let stated = &self.reading.stated;
        let (model, revision) = match side {
            Side::Draft => (&stated.draft, &stated.draft_revision),
            _ => (&stated.target, &stated.revision),
        };
        Some((model.as_ref()?, revision.as_ref()))
    }

    pub fn model(&self, side: Side) -> Option<Result<Reference, Unknown>> {
        let (model, revision) = self.named(side)?;
        let mounts = &self.given.mounts;
        Some(models::reference(self.place(), mounts, model, revision))
    }

    /// Whether the engine downloads that side itself, and so is the one to be given its revision.
    pub fn downloads(&self, side: Side) -> bool {
        let named = self.named(side);
        named.is_some_and(|(model, _)| self.place().model(model) == Model::Named)
    }

    /// Points at `text` if it is written anywhere, or else at its flag, or at the server's start.
    pub fn label(&self, text: &Text, note: &str) -> Label {
        let holds_it = |value: &Text| !text.is_empty() && value.contains(text.as_str());
        let mut flags = self.reading.flags.given.iter();
        let flag = flags.rfind(|flag| flag.values.iter().any(holds_it));
        // A part of an address could be its password.
        let own = Some(text).filter(|text| secrets::redact_value("url", text) == text.as_str());
        let mut places = own.into_iter().chain(flag.map(|flag| &flag.typed));
        let label = places.find_map(|text| text.label(note));
        label.unwrap_or_else(|| self.started.at.clone())
    }
}
