//! The pair that a deployed server starts, with the place where each part of it is written.

use std::collections::{BTreeMap, BTreeSet};

use super::deployed::Deployed;
use super::line::{Line, left_out, may_add, pair_of};
use super::models::{self, Unknown};
use super::obstacles::{Obstacle, settle};
use super::reading::Reading;
use super::server::{Server, decisive_settings, no_rules};
use crate::deploy::{Text, open};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Label, Side};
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
        let varying = self.unlike_its_workers(server);
        if !varying.is_empty() {
            let message = format!("its leader and its workers differ in {}", join(varying));
            let help = "give them the same flags and variables; only the leader's were audited";
            findings.push(Finding::new(Code::Unresolved, message, help));
        }
        let defaults = &self.place().defaults;
        if !defaults.is_empty() {
            let names = join(defaults.iter().map(|name| format!("`${name}`")));
            let message = format!("the server was read with its own default for {names}");
            let help = "if production gives another value, pass that with `--env NAME=VALUE`";
            findings.push(Finding::new(Code::DefaultValue, message, help));
        }
        findings
    }

    fn unlike_its_workers(&self, leader: &Server) -> BTreeSet<String> {
        let settings = |server: &Server| {
            let mut table = server.table.clone();
            table.version = None;
            BTreeSet::from_iter(decisive_settings(&table))
        };
        let own = settings(leader);
        let explained = self.explained();
        let mut names = BTreeSet::new();
        for process in &self.started.copies {
            let reading = Reading::of(process);
            let worker = reading.and_then(|own| Server::of(&own, &process.place, &explained).ok());
            let theirs = worker.as_ref().map(settings).unwrap_or_default();
            names.extend(
                own.symmetric_difference(&theirs)
                    .map(|(name, _)| name.clone()),
            );
        }
        names
    }

    /// A repository that reaches the engine as a path has no revision there, and not its own name.
    fn served_from_a_path(&self, side: Side) -> Option<Reference> {
        let (model, _) = self.named(side).filter(|_| !self.downloads(side))?;
        Some(Reference::Folder {
            path: model.as_str().into(),
            name: model.to_string(),
        })
    }

    /// By the keys that a pair file would have for them.
    fn places(&self) -> BTreeMap<&'static str, Label> {
        let stated = &self.reading.stated;
        let [steps, topk, tokens] = stated.tree.each_ref().map(|n| n.as_ref().map(|n| &n.text));
        let target = stated.target.as_ref();
        let draft = stated.draft.as_ref().or(target);
        let method = stated.method.as_ref().or(stated.switch.as_ref());
        let texts = [
            ("target.repo", target),
            ("target.revision", stated.revision.as_ref()),
            ("draft.repo", draft),
            ("draft.revision", stated.draft_revision.as_ref()),
            ("method", method),
            ("tree.steps", steps),
            ("tree.topk", topk),
            ("tree.draft_tokens", tokens),
            ("engine.version", self.release().map(|(_, tag)| tag)),
            ("engine.name", self.release().map(|(_, tag)| tag)),
        ];
        let place = |(key, text): (_, Option<&Text>)| Some((key, self.label(text?, "here")));
        texts.into_iter().filter_map(place).collect()
    }

    /// Makes a finding point at the user's own line, if it does not yet.
    pub fn locate(&self, finding: &mut Finding) {
        let sides = Vec::from_iter(finding.labels.iter().map(|label| label.document.side));
        if sides.contains(&Side::Deployment) {
            return;
        }
        let stated = &self.reading.stated;
        let setting = self.mentioned(&finding.message);
        let (text, note) = match (finding.code, sides.first()) {
            (Code::AssumedRelease, None) => (self.place().image.as_ref(), "names no release"),
            _ if setting.is_some() => (setting.as_ref(), "set here"),
            (Code::Unresolved | Code::DefaultValue, _) => (None, ""),
            (Code::EngineMethod, None) if stated.method.is_some() => {
                (stated.method.as_ref(), "set here")
            }
            (Code::EngineFlags | Code::EngineTree, None) => (stated.switch.as_ref(), "set here"),
            (Code::EngineTarget, _) | (_, Some(Side::Target)) => {
                (stated.target.as_ref(), "the target")
            }
            _ if stated.draft.is_some() => (stated.draft.as_ref(), "the draft"),
            _ => (stated.target.as_ref(), "the target"),
        };
        let label = text.map_or_else(|| self.started.at.clone(), |text| self.label(text, note));
        finding.labels.push(label);
    }

    /// The first of the server's flags, keys and variables that `message` names, or that holds an open
    /// value which it names. A key comes before the flag that it is in.
    fn mentioned(&self, message: &str) -> Option<Text> {
        let flags = &self.reading.flags;
        let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || "-_$".contains(c);
        let words = Vec::from_iter(message.split(|c| !is_in_a_word(c)));
        let config = self.reading.stated.switch.as_ref().and_then(|switch| {
            let flag = flags.given.iter().find(|flag| flag.typed == *switch)?;
            Some(flags.keys(flag.name.split('.').next()?))
        });
        let keys = config.into_iter().flatten().map(|(key, _)| key);
        let mut keys =
            keys.filter(|key| key.contains('_') || message.contains(&format!("`{key}`")));
        let of_a_word = |word: &&str| {
            let names_it = |value: &Text| models::open_names(value).any(|name| name == *word);
            let mut given = flags.given.iter();
            let flag = given.rfind(|flag| flag.name == *word || flag.values.iter().any(names_it));
            let value = flags.env.get(*word).filter(|_| word.contains('_'));
            flag.map(|flag| &flag.typed).or(value).cloned()
        };
        let key = keys.find(|key| words.contains(&key.as_str()));
        key.or_else(|| words.iter().find_map(of_a_word))
    }
}
