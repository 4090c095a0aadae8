//! The pair that a deployed server starts, and what is open beside it.

use std::collections::BTreeSet;

use super::deployed::Deployed;
use super::line::{Line, left_out, may_add, pair_of};
use super::models::{self, Unknown};
use super::obstacles::{Obstacle, settle};
use super::server::{Server, decisive_settings, no_rules};
use crate::deploy::{Text, open};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::{Deployment, Reference};
use crate::support::text::join;

impl Deployed {
    /// The error says what would let the pair be read.
    pub fn line(&self) -> Result<Line> {
        let here = |error: Error| error.at(self.started.at.clone());
        if self.reading.launchable().is_none() {
            return Err(here(no_rules(self.reading.engine)));
        }
        if let Some(Obstacle { finding, .. }) = self.obstacles().into_iter().next() {
            let error = Error::unproven(finding.message).help(finding.help);
            return Err(error.at(finding.labels.into_iter().next()));
        }
        let server = self.server()?;
        let reference = |name: &str, revision: Option<&str>| {
            let mut written = self
                .reading
                .stated
                .target
                .iter()
                .chain(&self.reading.stated.draft);
            let written = written.find(|model| open::spelled(model) == name);
            let model = written.cloned().unwrap_or_else(|| name.into());
            let revision = revision.map(Text::from);
            match models::reference(self.place(), &self.given.mounts, &model, revision.as_ref()) {
                Err(Unknown::Fault(cause)) => Err(cause),
                found => found.map_err(|_| format!("no file says which model `{name}` is")),
            }
        };
        let mut pair = pair_of(&server, &reference).map_err(here)?;
        pair.launch_findings = self.open_settings(&server);
        pair.deployment = Deployment {
            places: self.places(),
            served: [Side::Target, Side::Draft].map(|side| self.served_from_a_path(side)),
        };
        let left_out = left_out(&server);
        Ok(Line { pair, left_out })
    }

    /// Its flags and variables, whatever it serves. Those that are open are left out, and named.
    pub fn server(&self) -> Result<Server> {
        let mut server = Server::of(&self.reading, self.place(), &self.explained())?;
        server.table.version = self.version();
        Ok(server)
    }

    /// What could change the verdict on a pair that is known.
    pub fn open_settings(&self, server: &Server) -> Vec<Finding> {
        let mut findings = Vec::new();
        let open = BTreeSet::from_iter(server.open.iter().chain(&server.unset).cloned());
        if !open.is_empty() {
            findings.push(Finding::new(
                Code::Unresolved,
                may_add(&open),
                settle(&open),
            ));
        }
        findings.extend(self.unlike_its_workers(server));
        let defaults = &self.place().defaults;
        if !defaults.is_empty() {
            let names = join(defaults.iter().map(|name| format!("`${name}`")));
            let message = format!("the server was read with its own default for {names}");
            let help = "if production gives another value, pass that with `--env NAME=VALUE`";
            findings.push(Finding::new(Code::DefaultValue, message, help));
        }
        findings
    }

    /// A leader often has flags for its API that the workers lack, which says nothing of the pair.
    fn unlike_its_workers(&self, leader: &Server) -> Option<Finding> {
        let settings = |server: &Server| BTreeSet::from_iter(decisive_settings(&server.table));
        let own = settings(leader);
        let mut names = BTreeSet::new();
        let mut code = Code::EngineAmbiguous;
        for worker in self.workers() {
            let theirs = worker.server().as_ref().map(settings).unwrap_or_default();
            let differing = own.symmetric_difference(&theirs);
            names.extend(differing.map(|(name, _)| name.clone()));
            let is_the_same_pair = self
                .reading
                .stated
                .texts()
                .eq(worker.reading.stated.texts());
            if !is_the_same_pair || worker.version() != self.version() {
                code = Code::Unresolved;
            }
        }
        let message = format!("its leader and its workers differ in {}", join(&names));
        let help = "give them the same flags and variables; only the leader's were audited";
        names.first().map(|_| Finding::new(code, message, help))
    }

    /// A repository that reaches the engine as a path has no revision there, and not its own name.
    fn served_from_a_path(&self, side: Side) -> Option<Reference> {
        let (model, _) = self.named(side).filter(|_| !self.downloads(side))?;
        Some(Reference::Folder {
            path: model.as_str().into(),
            name: model.to_string(),
        })
    }
}
