//! What the named release of the named engine will do with these files and flags.

mod common;
mod config;
mod flags;
mod other_releases;
mod portability;
mod rope;
mod sglang;
mod sources;
mod vllm;

use std::fmt::Display;

use super::{Skip, Subject};
use crate::checkpoint::{Checkpoint, Model, Section};
use crate::engine::{Effective, EngineId, Flags, Models, Release, Span};
use crate::finding::{Code, Finding, Label, Severity};
use crate::support::text;

const UNTRIED: &str = "try the pair on that engine, and accept this code with `[[allow]]`";
/// In tokens. A limit on the draft is a fair trade on long prompts, and under this one it is none.
const SHORTEST_CHAT: usize = 128;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let models = Models::new(subject.pair, subject.target, subject.draft);
    let Some(engine) = &subject.pair.intent.engine else {
        let warnings = models.map(|models| portability::check(subject, models, findings));
        findings.extend(warnings.into_iter().flatten());
        return Ok(());
    };
    let release = match Release::of(engine) {
        Ok(release) => release,
        Err(why) => {
            let message = format!("draftlock has no rules for {engine}: {why}");
            let label = subject.pair.label(&["engine", "name"], "named here");
            let meant = text::nearest(&engine.name, ["sglang", "vllm"])
                .filter(|name| !name.eq_ignore_ascii_case(&engine.name));
            let help = meant.map_or(UNTRIED.to_owned(), |name| {
                format!("did you mean `{name}`? If not, {UNTRIED}")
            });
            findings.push(Finding::new(Code::EngineNotAudited, message, help).at(label));
            return Ok(());
        }
    };
    let models = models.ok_or_else(|| Skip("a side's layout is not known".to_owned()))?;
    let on = |release: &Release| judge(subject, models, release, findings, every_rule);
    let found = match Release::stated(engine) {
        None => other_releases::weigh_unstated(&release, on),
        Some(_) if release.is_newer_than_the_tables() => other_releases::weigh_newer(on(&release)),
        Some(_) => on(&release),
    };
    findings.extend(found);
    Ok(())
}

/// What `rules` find on one release, beyond the `earlier` findings.
fn judge(
    subject: &Subject,
    models: Models,
    release: &Release,
    earlier: &[Finding],
    rules: fn(&mut Case),
) -> Vec<Finding> {
    let mut findings = earlier.to_vec();
    rules(&mut Case {
        subject,
        effective: &release.effective(models),
        release,
        flags: &release.flags,
        models,
        weights_fit: earlier.iter().all(|f| f.severity() != Severity::Error),
        findings: &mut findings,
    });
    findings.split_off(earlier.len())
}

fn every_rule(case: &mut Case) {
    case.what_is_not_known();
    if case.subject.draft.is_compiled() {
        let fault =
            "cannot load a bundle compiled for Mobilint's NPU: it is no draft, whatever its name";
        case.report(
            Code::EnginePackaging,
            fault,
            "use the EAGLE3 head that it was compiled from",
        );
        return;
    }
    flags::check(case);
    sources::check(case);
    config::check(case);
    match case.release.id() {
        EngineId::Sglang => sglang::check(case),
        _ => vllm::check(case),
    }
}

/// What a finding says of `release`, so that it can be matched with what is said of another.
fn without_release(finding: &Finding, release: &Release) -> (Code, String) {
    (
        finding.code,
        finding.message.replace(&release.to_string(), ""),
    )
}

/// One pair on one release, and what has been found about it.
struct Case<'a> {
    subject: &'a Subject<'a>,
    release: &'a Release,
    flags: &'a Flags,
    models: Models<'a>,
    effective: &'a Effective,
    weights_fit: bool,
    findings: &'a mut Vec<Finding>,
}

/// Lets a finding that was just reported point at more places.
struct Reported<'a>(&'a mut Finding);

impl Reported<'_> {
    fn at(self, label: Option<Label>) -> Self {
        self.0.labels.extend(label);
        self
    }
}

impl<'a> Case<'a> {
    fn has(&self, span: Span) -> bool {
        self.release.has(span)
    }

    /// `what` goes on from the release's name: "SGLang 0.5.13 ...".
    fn report(&mut self, code: Code, what: impl Display, help: impl Into<String>) -> Reported<'_> {
        Reported(self.findings.push_mut(Finding::new(
            code,
            format!("{} {what}", self.release),
            help,
        )))
    }

    fn packaging(&mut self, what: impl Display, help: impl Into<String>) -> Reported<'_> {
        let fit = if self.weights_fit {
            "; the weights themselves fit, and only the packaging does not"
        } else {
            ""
        };
        self.report(Code::EnginePackaging, format!("{what}{fit}"), help)
    }

    /// The target, and the draft where it has files of its own.
    fn sides(&self) -> Vec<(&'a Checkpoint, &'a Model)> {
        let Models {
            target_files,
            target,
            draft_files,
            draft,
            ..
        } = self.models;
        let own = (draft_files.origin != target_files.origin).then_some((draft_files, draft));
        [(target_files, target)].into_iter().chain(own).collect()
    }

    fn draft_config(&self) -> &'a Section {
        (self.models.draft_files.config.as_ref()).unwrap_or(&self.models.draft.sizes)
    }

    fn draft_key(&self, key: &str) -> Option<Label> {
        self.draft_config().label(key, "here")
    }

    fn draft_tensor(&self, name: &str) -> Option<Label> {
        Some(
            self.models
                .draft_files
                .tensors
                .as_ref()?
                .label(name, "this tensor"),
        )
    }

    fn tree_key(&self, key: &str) -> Option<Label> {
        self.models.pair.label(&["tree", key], "declared here")
    }
}

fn use_a_release_in(span: Span) -> String {
    match span.until {
        Some(until) => format!("use a release from {} and before {until}", span.from),
        None => format!("use release {} or later", span.from),
    }
}

/// For a fault that only the releases of `span` have.
fn use_a_release_after(span: Span) -> String {
    use_a_release_in(Span::from(span.until.unwrap_or(span.from)))
}
