//! One server beside one record, and the findings that come of it.

use super::difference::{Difference, Drift, Setting};
use super::expected::Expected;
use super::names;
use super::{flags, models, software, speculation};
use crate::deploy::{Files, Text, open};
use crate::engine::launch::Deployed;
use crate::finding::{Code, Finding, Label, Severity, Side};
use crate::pair::{Reference, is_commit};
use crate::support::secrets;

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
        // With no name, the best sign that any of them shows decides.
        let signs: [&dyn Fn(&Deployed) -> bool; 3] = [
            &|server| self.compare(server).differences.is_empty(),
            &has_the_target,
            &|server| is_on && server.speculates(),
        ];
        for sign in signs {
            if servers.len() > 1 && servers.iter().any(|own| sign(&own.server)) {
                servers.retain(|own| sign(&own.server));
            }
        }
        match servers.pop().filter(|_| servers.is_empty()) {
            Some(only) => Ok(only.server),
            None => Err(missing(message, "choose one with `name`", Vec::new())),
        }
    }

    pub fn compare(&self, server: &Deployed) -> Drift {
        let mut drift = self.of_one_process(server);
        let leaders = drift.differences.clone();
        for (index, worker) in server.workers().enumerate() {
            // A worker has flags that its leader lacks, and lacks some that it has.
            let counts = |own: &Difference| {
                !matches!(own.setting, Setting::Flag(_) | Setting::Variable(_))
                    || (own.recorded.is_some() && own.found.is_some())
                    || leaders.iter().any(|leader| leader.setting == own.setting)
            };
            let own = self.of_one_process(&worker).differences.into_iter();
            drift
                .differences
                .extend(own.filter(counts).map(|own| Difference {
                    worker: Some(index),
                    ..own
                }));
        }
        drift
    }

    fn of_one_process(&self, server: &Deployed) -> Drift {
        let mut drift = Drift::default();
        let id = server.reading.engine;
        let upgrade = self.command("upgrade");
        if let Some(engine) = &self.engine
            && !engine.name.eq_ignore_ascii_case(&id.key())
        {
            let found = Text::from(id.key());
            let difference =
                Difference::new(Setting::Engine, Some(engine.name.clone()), Some(&found));
            drift.differences.push(difference.by_hand(format!(
                "`{} --as {}` gives the line that starts the record, and `{upgrade} --engine {}` \
                 moves the pair",
                self.command("export"),
                engine.name,
                id.key()
            )));
            return drift;
        }
        drift
            .differences
            .extend(speculation::differences(self, server));
        models::compare(self, server, &mut drift);
        let (open, may_add) = open_values(server);
        let not_compared = |why: String, help: String| {
            let message = format!("the server's flags were not compared, since {why}");
            Finding::new(Code::NotCompared, message, help).at(server.started.at.clone())
        };
        match (&self.engine, server.server()) {
            (None, _) => drift.doubts.push(not_compared(
                "the record names no engine".to_owned(),
                format!("give the pair file the server's [engine], and run `{upgrade}`"),
            )),
            (Some(engine), own) => {
                software::compare(self, engine, server, &mut drift);
                match own
                    .ok()
                    .and_then(|own| flags::differences(self, engine, server, &own.table))
                {
                    Some(differences) => drift.differences.extend(differences),
                    None if open.is_empty() && drift.differences.is_empty() => {
                        let why = format!("draftlock cannot read these flags of {id}");
                        let help = "compare them with [engine] yourself, and allow this code";
                        drift.doubts.push(not_compared(why, help.to_owned()));
                    }
                    None => {}
                }
            }
        }
        drift.doubts.extend(open);
        let is_unknown = |own: &mut Difference| own.is_open() || (may_add && own.found.is_none());
        let unknown = Vec::from_iter(drift.differences.extract_if(.., is_unknown));
        let has_a_doubt = drift.doubts.iter().any(|own| own.code == Code::Unresolved);
        let doubts = unknown.iter().filter(|_| !has_a_doubt);
        drift
            .doubts
            .extend(doubts.map(|own| open_setting(server, own)));
        drift
    }

    /// What `verify` says of one difference.
    pub fn finding(&self, server: &Deployed, difference: &Difference) -> Finding {
        let worker = difference.worker.and_then(|at| server.workers().nth(at));
        let server = worker.as_ref().unwrap_or(server);
        let Difference { setting, .. } = difference;
        let number = self.record.number;
        let (recorded, found) = values(server, difference);
        let sync = self.command("sync");
        let (code, message, help) = if let Some(side) = floating_side(server, difference) {
            let message =
                format!("the server's {side} is not pinned, and record {number} has {recorded}");
            (
                Code::DeploymentUnpinned,
                message,
                format!("`{sync}` pins it"),
            )
        } else {
            let message =
                format!("{setting} is {found} on the server, and {recorded} in record {number}");
            let help = format!(
                "`{sync}` puts back what was recorded; if the change is meant, make it in the \
                 pair file too, and `{}` tests and records it",
                self.command("upgrade")
            );
            (Code::DeploymentDiffers, message, help)
        };
        let help = difference.remedy.clone().unwrap_or(help);
        Finding::new(code, message, help).at(place_of(server, difference))
    }
}

impl Drift {
    /// One for each place that is at fault.
    pub fn findings(self, expected: &Expected, server: &Deployed) -> Vec<Finding> {
        let has = |setting: &Setting| self.differences.iter().any(|own| own.setting == *setting);
        // What goes with another difference says nothing new.
        let follows = |own: &&Difference| match &own.setting {
            Setting::Revision(Side::Draft)
            | Setting::Model(Side::Draft)
            | Setting::Method
            | Setting::Steps
            | Setting::Topk
            | Setting::DraftTokens
                if has(&Setting::Speculation) =>
            {
                true
            }
            Setting::Revision(side) => has(&Setting::Model(*side)),
            Setting::DownloadRevision(side) => has(&Setting::Download(*side)),
            _ => false,
        };
        let mut findings: Vec<Finding> = Vec::new();
        let mut places = Vec::new();
        for difference in self.differences.iter().filter(|own| !follows(own)) {
            let finding = expected.finding(server, difference);
            let place = finding.labels[0].location();
            // A chain's one number is the whole tree, and workers may share their leader's words.
            let is_of_the_tree = matches!(difference.setting, Setting::Topk | Setting::DraftTokens);
            let is_a_repeat = places.iter().any(|(other, message)| {
                *other == place
                    && (*message == finding.message
                        || (is_of_the_tree && difference.found.is_some()))
            });
            if !is_a_repeat {
                places.push((place, finding.message.clone()));
                findings.push(finding);
            }
        }
        findings.extend(self.doubts);
        findings
    }

    /// Whether the server is known to start what the record says.
    pub(super) fn is_none(&self) -> bool {
        let is_weighty = |own: &Finding| own.severity() <= Severity::Unproven;
        self.differences.is_empty() && !self.doubts.iter().any(is_weighty)
    }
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

fn open_setting(server: &Deployed, difference: &Difference) -> Finding {
    let message = format!("the files leave {} open", difference.setting);
    let help = "give the value with `--env NAME=VALUE`, or in the [[deployment]]'s `env`";
    Finding::new(Code::Unresolved, message, help).at(place_of(server, difference))
}

/// The side that follows a branch, if that is the difference.
fn floating_side(server: &Deployed, difference: &Difference) -> Option<Side> {
    let is_pinned = difference.found.as_deref().is_some_and(is_commit);
    match difference.setting {
        Setting::Revision(side) | Setting::DownloadRevision(side) if !is_pinned => {
            difference.recorded.as_ref().and(Some(side))
        }
        Setting::Model(side) if difference.remedy.is_some() => {
            let found = server
                .model(side)?
                .ok()
                .filter(Reference::follows_a_branch)?;
            let recorded = Reference::parse(difference.recorded.as_ref()?).ok()?;
            found.is_same_model(&recorded).then_some(side)
        }
        _ => None,
    }
}

/// The recorded value and the server's, in words and without secrets.
fn values(server: &Deployed, difference: &Difference) -> (String, String) {
    let Difference { setting, .. } = difference;
    let name = match setting {
        Setting::Flag(name) | Setting::Variable(name) | Setting::Key { key: name, .. } => name,
        _ => "",
    };
    let shown = |value: Option<&str>| match value {
        None => "not set".to_owned(),
        Some(value) if value.is_empty() || value.replace('_', "-") == name => "set".to_owned(),
        Some(value) => {
            let value = secrets::redact_value(name, &open::spelled(value));
            format!("`{}`", value.replace('\n', " "))
        }
    };
    let recorded = shown(difference.recorded.as_deref());
    let found = shown(difference.found.as_deref());
    match setting {
        Setting::Speculation if difference.found.is_some() => ("off".into(), "on".into()),
        Setting::Speculation => ("on".into(), "off".into()),
        Setting::Model(side) if !server.downloads(*side) => match server.model(*side) {
            Some(Ok(Reference::Hub { repo, revision })) => {
                let revision = revision.as_deref().unwrap_or("main");
                (recorded, format!("{found}, which holds {repo}@{revision},"))
            }
            _ => (recorded, found),
        },
        _ => (recorded, found),
    }
}

/// A setting that is absent is shown where it would go.
fn place_of(server: &Deployed, difference: &Difference) -> Label {
    let stated = &server.reading.stated;
    if let Some(found) = &difference.found {
        return server.label(found, "not as recorded");
    }
    let near = match difference.setting {
        Setting::Revision(side) | Setting::DownloadRevision(side) => {
            let model = server.named(side).or(server.named(Side::Target));
            return model.map_or(server.started.at.clone(), |(model, _)| {
                server.label(model, "at no commit")
            });
        }
        Setting::Flag(_) | Setting::Variable(_) => None,
        _ => stated.switch.as_ref(),
    };
    near.map_or(server.started.at.clone(), |text| {
        server.label(text, "not as recorded")
    })
}
