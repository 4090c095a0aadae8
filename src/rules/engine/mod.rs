//! What the named release of the named engine will do with these files and flags.

mod common;
mod sglang;
mod vllm;

use std::fmt::Display;

use super::{Skip, Subject};
use crate::checkpoint::Section;
use crate::engine::{Effective, Flags, Models, Product, Release, Span};
use crate::finding::{Code, Finding, Label, Severity};
use crate::support::text;

const UNTRIED: &str = "try the pair on that engine, and accept this code with `[[allow]]`";

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let Some(engine) = &subject.pair.intent.engine else {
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
    let models = Models::new(subject.pair, subject.target, subject.draft);
    let models = models.ok_or_else(|| Skip("a side's layout is not known".to_owned()))?;
    let mut case = Case {
        subject,
        effective: &release.effective(models),
        release: &release,
        flags: &release.flags,
        models,
        weights_fit: findings
            .iter()
            .all(|finding| finding.severity() != Severity::Error),
        findings,
    };
    case.what_is_not_known();
    if subject.draft.is_compiled() {
        let fault =
            "cannot load a bundle compiled for Mobilint's NPU: it is no draft, whatever its name";
        case.report(
            Code::EnginePackaging,
            fault,
            "use the EAGLE3 head that it was compiled from",
        );
        return Ok(());
    }
    match release.product {
        Product::Sglang => sglang::check(&mut case),
        Product::Vllm => vllm::check(&mut case),
    }
    Ok(())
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
