//! What the gate says of the differences.

use super::difference::{Difference, Drift, Setting};
use super::expected::Expected;
use crate::deploy::open;
use crate::engine::launch::Deployed;
use crate::finding::{Code, Finding, Label, Severity, Side};
use crate::pair::{Reference, is_commit};
use crate::support::secrets;

impl Expected<'_> {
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
                format!("{setting} is {found} as deployed, and {recorded} in record {number}");
            let help = format!(
                "`{sync}` writes in what was recorded; to keep this value, put it in the \
                 pair file, and `{}` tests and records it",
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

pub fn open_setting(server: &Deployed, difference: &Difference) -> Finding {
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
