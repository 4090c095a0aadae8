//! One server beside one record.

use super::difference::{Difference, Drift, Setting};
use super::expected::Expected;
use super::findings::open_setting;
use super::names;
use super::{flags, models, software, speculation, spellings};
use crate::deploy::{Files, Text, open};
use crate::engine::launch::Deployed;
use crate::finding::{Code, Finding, Label, Side};

impl Expected<'_> {
    /// The server of the pair's `[[deployment]]` at `index`.
    pub fn find(&self, index: usize, files: &Files) -> Result<Deployed, Box<Finding>> {
        let table = &self.pair.intent.deployment[index];
        let missing = |message: String, help: &str, labels: Vec<Label>| {
            let key = if table.name.is_some() { "name" } else { "file" };
            let key = ["deployment", &index.to_string(), key];
            let finding = Finding::new(Code::NoServer, message, help);
            Box::new(Finding { labels, ..finding }.at(self.pair.label(&key, "named here")))
        };
        let help = "if the server has moved, correct `file` and `name`, which needs no new record";
        let mut servers = names::meant_by(self.pair, table, &self.given, files)
            .map_err(|error| missing(error.message, help, error.labels))?;
        let message = format!(
            "{} starts several servers: {}",
            names::file_of(self.pair, table).display(),
            names::list(&servers)
        );
        let has_the_target = |server: &Deployed| {
            let target = server.model(Side::Target).and_then(Result::ok);
            target.is_some_and(|target| target.is_same_model(&self.pair.target))
        };
        let is_on = self.record.deployment.draft.is_some();
        // To take the one that agrees with the record would hide a replica that has drifted.
        if servers.len() > 1 {
            servers.retain(|own| has_the_target(&own.server) || (is_on && own.server.speculates()));
        }
        match servers.pop().filter(|_| servers.is_empty()) {
            Some(only) => Ok(only.server),
            None => Err(missing(message, "choose one with `name`", Vec::new())),
        }
    }

    pub fn compare(&self, server: &Deployed) -> Drift {
        let mut drift = self.of_one_process(server);
        let leaders = drift.differences.clone();
        let (open, may_add) = open_values(server);
        drift.doubts.extend(open);
        for (index, worker) in server.workers().enumerate() {
            // A worker has flags that its leader lacks, and lacks some that it has.
            let counts = |own: &Difference| {
                !matches!(own.setting, Setting::Flag(_) | Setting::Variable(_))
                    || (own.recorded.is_some() && own.found.is_some())
                    || leaders.iter().any(|leader| leader.setting == own.setting)
            };
            let worker = self.of_one_process(&worker).differences.into_iter();
            let numbered = |own| Difference {
                worker: Some(index),
                ..own
            };
            drift
                .differences
                .extend(worker.filter(counts).map(numbered));
        }
        let is_unknown = |own: &mut Difference| own.is_open() || (may_add && own.found.is_none());
        let unknown = Vec::from_iter(drift.differences.extract_if(.., is_unknown));
        if drift.doubts.iter().all(|own| own.code != Code::Unresolved) {
            let doubts = unknown.iter().map(|own| open_setting(server, own));
            drift.doubts.extend(doubts);
        }
        drift
    }

    fn of_one_process(&self, server: &Deployed) -> Drift {
        let mut drift = Drift::default();
        if let Some(difference) = self.another_engine(server) {
            drift.differences.push(difference);
            return drift;
        }
        drift.differences = speculation::differences(self, server);
        models::compare(self, server, &mut drift);
        let not_compared = |why: &str, help: &str| {
            let message = format!("the server's flags were not compared, since {why}");
            Finding::new(Code::NotCompared, message, help).at(server.started.at.clone())
        };
        let Some(engine) = &self.engine else {
            let upgrade = self.command("upgrade");
            let help = format!("give the pair file the server's [engine], and run `{upgrade}`");
            let doubt = not_compared("the record names no engine", &help);
            drift.doubts.push(doubt);
            return drift;
        };
        software::compare(self, engine, server, &mut drift);
        drift.doubts.extend(of_an_unread_command(server));
        match flags::differences(self, engine, server) {
            Some(differences) => drift.differences.extend(differences),
            None if drift.differences.is_empty() && server.obstacles().is_empty() => {
                let why = format!("these flags of {} cannot be read", server.reading.engine);
                let help = "compare them with [engine] yourself, and allow this code";
                drift.doubts.push(not_compared(&why, help));
            }
            None => {}
        }
        spellings::compare(engine, server, &mut drift);
        if server.is_a_preset {
            for difference in &mut drift.differences {
                let remedy = "write the recorded value into the router's preset file yourself";
                difference.remedy.get_or_insert(remedy.to_owned());
            }
        }
        drift
    }

    fn another_engine(&self, server: &Deployed) -> Option<Difference> {
        let found = Text::from(server.reading.engine.key());
        let recorded = &self.engine.as_ref()?.name;
        let remedy = format!(
            "`{} --as {recorded}` gives the line that starts the record, and `{} --engine {found}` \
             moves the pair",
            self.command("export"),
            self.command("upgrade"),
        );
        let difference = Difference::new(Setting::Engine, Some(recorded.clone()), Some(&found));
        (!recorded.eq_ignore_ascii_case(&found)).then(|| difference.by_hand(remedy))
    }
}

/// A record is of the engine's own command, and does not say how another would start it.
fn of_an_unread_command(server: &Deployed) -> Option<Finding> {
    let message = format!(
        "the server is started by `{}`, whose own options and defaults draftlock does not know",
        server.reading.unread_command?
    );
    let help = "test the running server with `--server`, and allow this code";
    Some(Finding::new(Code::NotCompared, message, help).at(server.started.at.clone()))
}

/// What keeps the server from being known, and whether that could give it a setting that it lacks.
fn open_values(server: &Deployed) -> (Vec<Finding>, bool) {
    let mut findings = Vec::from_iter(server.obstacles().into_iter().map(|own| own.finding));
    let own = server.server().ok();
    if let Some(own) = own.as_ref().filter(|_| findings.is_empty()) {
        findings = server.open_settings(own);
        findings.retain(|finding| finding.code == Code::Unresolved);
        findings
            .iter_mut()
            .for_each(|finding| server.locate(finding));
    }
    for finding in findings.iter_mut().filter(|own| own.help.contains("`--")) {
        finding.help += "; the pair file keeps these in its [[deployment]]'s `env` and in [mounts]";
    }
    let reading = &server.reading;
    let may_add = own.is_some_and(|own| !own.open.is_empty())
        || reading.unread_config().is_some()
        || !reading.loose.is_empty()
        || reading.open_switches().next().is_some()
        || reading.stated.refusal.is_some()
        || reading.stated.config.as_deref().is_some_and(open::is_open);
    (findings, may_add)
}
