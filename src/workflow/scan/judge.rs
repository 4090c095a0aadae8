//! One server's verdict. Whatever is wrong with its files is a finding, and never stops the scan.

use crate::audit::{Audit, CheckpointCache, ResolvedPair};
use crate::engine::launch::{self, Deployed};
use crate::error::{Error, ErrorKind, Result};
use crate::finding::{Code, Finding, Severity, Verdict};
use crate::outcome::Outcome;
use crate::pair::Method;
use crate::rules::{self, Assessment};

/// Words of a finding's help that assume a pair file.
const OF_A_PAIR_FILE: [&str; 7] = [
    "[[allow]]",
    "[evidence]",
    "`--server`",
    "pair file",
    "allow this code",
    "draftlock test",
    "draftlock lock",
];
const INIT: &str = "`draftlock init NAME --from FILE`";

pub struct Judged {
    /// Absent unless the models were read.
    pub deployment: Option<ResolvedPair>,
    pub assessment: Assessment,
    /// In a list, only a server that is unresolved has one.
    pub verdict: Option<Verdict>,
}

pub fn listed(server: &Deployed) -> Result<Judged> {
    let findings = Vec::from_iter(server.obstacles().into_iter().map(|one| one.finding));
    Ok(Judged {
        deployment: None,
        verdict: findings.first().map(|_| Verdict::Unproven),
        assessment: Assessment {
            findings,
            skipped: Vec::new(),
        },
    })
}

pub fn audited(
    checkpoints: &CheckpointCache,
    server: &Deployed,
    deny_warnings: bool,
) -> Result<Judged> {
    let mut findings = without_the_models(server);
    let mut assessment = Assessment::default();
    let mut deployment = None;
    if findings.is_empty() && !server.reading.stated.is_draftless {
        match outcome(checkpoints, server) {
            Ok(outcome) => {
                (assessment, deployment) = (outcome.assessment, Some(outcome.deployment))
            }
            Err(error) if matches!(error.kind, ErrorKind::Input | ErrorKind::Unproven) => {
                findings.push(finding_of(error, Code::Unresolved));
            }
            Err(error) => return Err(error.at(server.started.at.clone())),
        }
    }
    if deployment.is_none() {
        findings.extend(of_its_flags(server));
    }
    assessment.findings.extend(findings);
    for finding in &mut assessment.findings {
        server.locate(finding);
        explain_the_pair_file(finding);
    }
    Ok(Judged {
        verdict: Some(assessment.verdict(deny_warnings)),
        deployment,
        assessment,
    })
}

/// Why its models are not to be read.
fn without_the_models(server: &Deployed) -> Vec<Finding> {
    let reading = &server.reading;
    let stated = &reading.stated;
    let mut findings = Vec::from_iter(server.obstacles().into_iter().map(|one| one.finding));
    if reading.launchable().is_none() {
        let no_rules = server.line().err();
        findings.extend(no_rules.map(|error| finding_of(error, Code::EngineNotAudited)));
        return findings;
    }
    let is_unknown = |name: &&String| !stated.is_draftless && name.parse::<Method>().is_err();
    if let Some(name) = stated.method_name.as_ref().filter(is_unknown) {
        let message =
            format!("draftlock has no rules for the method {name}, so only the flags were judged");
        let help = "measure the running server's acceptance length, and then leave its file out with `--exclude`";
        let label = stated
            .method
            .as_ref()
            .map(|at| server.label(at, "set here"));
        findings.push(Finding::new(Code::EngineNotAudited, message, help).at(label));
    }
    findings
}

fn outcome(checkpoints: &CheckpointCache, server: &Deployed) -> Result<Outcome> {
    let mut pair = server.line()?.pair;
    let assumed = pair
        .intent
        .engine
        .as_ref()
        .and_then(launch::assumed_release);
    pair.launch_findings.extend(assumed);
    Outcome::evaluate(&Audit::gather_from(checkpoints, pair)?, None, false)
}

/// What can be said of a server whose models are not read.
fn of_its_flags(server: &Deployed) -> Vec<Finding> {
    let is_read = server.reading.stated.refusal.is_none();
    let Some(own) = server.server().ok().filter(|_| is_read) else {
        return Vec::new();
    };
    let mut findings = rules::check_flags(&own.table);
    if server.reading.stated.is_draftless {
        findings.extend(server.open_settings(&own));
        findings.extend(launch::assumed_release(&own.table));
    } else {
        // That it cannot be judged has been said, and these wait until it can.
        findings.retain(|finding| finding.severity() == Severity::Error);
    }
    findings
}

fn finding_of(error: Error, code: Code) -> Finding {
    let help = "correct the command that starts the server";
    let finding = Finding::new(code, error.message, error.help.as_deref().unwrap_or(help));
    finding.at(error.labels.into_iter().next())
}

/// Someone who runs `scan` may never have seen one.
fn explain_the_pair_file(finding: &mut Finding) {
    if finding.code == Code::Unpinned {
        finding.help += &format!(". {INIT}, `lock` and `sync` do that for you");
    } else if OF_A_PAIR_FILE
        .iter()
        .any(|words| finding.help.contains(words))
    {
        finding.help += &format!(". That takes a pair file, which {INIT} writes");
    }
}
