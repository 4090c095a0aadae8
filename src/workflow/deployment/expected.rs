//! A record, as the server that it calls for.

use crate::audit::ModelEntry;
use crate::engine::launch::{Given, Launch, Served, Speculation};
use crate::finding::Side;
use crate::pair::{EngineTable, Pair, Reference};
use crate::record::{Record, settings};
use crate::source::Origin;

pub struct Expected<'a> {
    pub pair: &'a Pair,
    pub record: &'a Record,
    /// With the paths that only the pair file has.
    pub(super) engine: Option<EngineTable>,
    /// From `--env` and `--mount`.
    pub(super) given: Given,
}

impl<'a> Expected<'a> {
    pub fn new(pair: &'a Pair, record: &'a Record, given: &Given) -> Self {
        Self {
            engine: settings::with_local_values(&record.pair_file, &pair.intent).engine,
            given: given.clone(),
            pair,
            record,
        }
    }

    fn model(&self, side: Side) -> Option<&ModelEntry> {
        let deployment = &self.record.deployment;
        match side {
            Side::Draft => deployment.draft.as_ref(),
            _ => Some(&deployment.target),
        }
    }

    pub(super) fn origin(&self, side: Side) -> Option<&Origin> {
        Some(&self.model(side)?.origin)
    }

    pub(super) fn reference(&self, side: Side) -> Option<Reference> {
        let folder = self.pair.folder.as_deref()?;
        let reference = self.origin(side)?.reference(folder).ok()?;
        Some(self.model(side)?.with_its_file(reference))
    }

    /// With the models as the record names them, and no draft for the MTP layer inside the target.
    pub(super) fn launch(&self) -> Launch {
        let served = |origin: &Origin| match origin.clone() {
            Origin::Hub { repo, commit } => Served {
                name: repo,
                commit: Some(commit),
            },
            Origin::Folder { path } => Served {
                name: path,
                commit: None,
            },
        };
        let Record {
            deployment,
            pair_file,
            ..
        } = self.record;
        let method = pair_file.method.or(deployment.method);
        let draft = pair_file.draft.as_ref().and(self.origin(Side::Draft));
        let speculation = method.zip(deployment.tree);
        Launch {
            target: served(&deployment.target.origin),
            release: self.engine.as_ref().and_then(|own| own.version.clone()),
            speculation: speculation.map(|(method, tree)| Speculation {
                method,
                draft: draft.map(served),
                tree: tree.effective,
            }),
        }
    }

    /// The command that a message names, for this pair.
    pub(super) fn command(&self, verb: &str) -> String {
        let folder = self.pair.folder.clone().unwrap_or_default();
        let name = crate::pair::name_of(&folder);
        let is_known = crate::pair::locate(name.as_ref()).parent() == Some(&folder);
        let pair = if is_known {
            name
        } else {
            folder.display().to_string()
        };
        format!(
            "draftlock {verb} {}",
            shlex::try_quote(&pair).unwrap_or_default()
        )
    }
}
