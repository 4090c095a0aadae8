//! One pair on one release, which is what an engine's rules judge.

use std::fmt::Display;

use serde_json::Value;

use super::effective::Effective;
use super::flags::Flags;
use super::models::Models;
use super::release::Release;
use super::version::Span;
use crate::checkpoint::samples::Samples;
use crate::checkpoint::{Checkpoint, Model, Section};
use crate::finding::{Code, Finding, Fix, Label};

pub const UNTRIED: &str = "try the pair on that engine, and accept this code with `[[allow]]`";
/// In tokens. A limit on the draft is a fair trade on long prompts, and under this one it is none.
pub const SHORTEST_CHAT: usize = 128;

/// One pair on one release, and what has been found about it.
pub struct Case<'a> {
    pub samples: &'a Samples,
    pub release: &'a Release,
    pub flags: &'a Flags,
    pub models: Models<'a>,
    pub effective: &'a Effective,
    /// Whether the rules that know no engine found no error.
    pub weights_fit: bool,
    pub findings: &'a mut Vec<Finding>,
}

/// The same for the rules that read only flags, which also judge a server that has no pair.
pub struct FlagCase<'a> {
    pub release: &'a Release,
    pub flags: &'a Flags,
    /// False where the release is only assumed.
    pub is_stated: bool,
    pub findings: &'a mut Vec<Finding>,
}

impl FlagCase<'_> {
    pub fn has(&self, span: Span) -> bool {
        self.release.has(span)
    }

    pub fn report(
        &mut self,
        code: Code,
        what: impl Display,
        help: impl Into<String>,
    ) -> Reported<'_> {
        report(self.findings, self.release, code, what, help.into())
    }
}

fn report<'a>(
    findings: &'a mut Vec<Finding>,
    release: &Release,
    code: Code,
    what: impl Display,
    help: String,
) -> Reported<'a> {
    let finding = Finding::new(code, format!("{release} {what}"), help);
    Reported(Some(findings.push_mut(finding)))
}

/// Lets a finding that was just reported point at more places, and carry its fixes.
pub struct Reported<'a>(Option<&'a mut Finding>);

impl Reported<'_> {
    pub const NOTHING: Self = Self(None);

    pub fn at(mut self, label: Option<Label>) -> Self {
        if let Some(finding) = &mut self.0 {
            finding.labels.extend(label);
        }
        self
    }

    pub fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        if let Some(finding) = &mut self.0 {
            finding.fixes.extend(fixes);
        }
        self
    }
}

impl<'a> Case<'a> {
    pub fn has(&self, span: Span) -> bool {
        self.release.has(span)
    }

    pub fn upgrade_to(&self, span: Span) -> Option<Fix> {
        self.release.upgrade_to(span)
    }

    /// The move to the first release after `span`, if it ends.
    pub fn upgrade_past(&self, span: Span) -> Option<Fix> {
        self.upgrade_to(Span::from(span.until?))
    }

    /// `what` goes on from the release's name: "SGLang 0.5.13 ...".
    pub fn report(
        &mut self,
        code: Code,
        what: impl Display,
        help: impl Into<String>,
    ) -> Reported<'_> {
        report(self.findings, self.release, code, what, help.into())
    }

    pub fn of_flags(&mut self) -> FlagCase<'_> {
        let table = self.models.pair.intent.engine.as_ref();
        FlagCase {
            release: self.release,
            flags: self.flags,
            is_stated: table.and_then(Release::stated).is_some(),
            findings: self.findings,
        }
    }

    pub fn packaging(&mut self, what: impl Display, help: impl Into<String>) -> Reported<'_> {
        let fit = if self.weights_fit {
            "; the weights themselves fit, and only the packaging does not"
        } else {
            ""
        };
        self.report(Code::EnginePackaging, format!("{what}{fit}"), help)
    }

    /// The target, and the draft where it has files of its own.
    pub fn sides(&self) -> Vec<(&'a Checkpoint, &'a Model)> {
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

    pub fn draft_config(&self) -> &'a Section {
        let root = self.models.draft_files.config.as_ref();
        root.unwrap_or(&self.models.draft.sizes)
    }

    pub fn set_class(&self, class: &str) -> Fix {
        self.draft_config().set("architectures", [class])
    }

    /// Nothing for a quantised draft, whose config also names its modules.
    pub fn rename_tensors(&self, from: &str, to: &str) -> Option<Fix> {
        (!self.models.draft.quantised).then(|| Fix::rename_tensors(from, to))
    }

    pub fn draft_has_null(&self, key: &str) -> bool {
        self.draft_config().raw(key).is_some_and(Value::is_null)
    }

    pub fn draft_key(&self, key: &str) -> Option<Label> {
        self.draft_config().label(key, "here")
    }

    pub fn draft_tensor(&self, name: &str) -> Option<Label> {
        let tensors = self.models.draft_files.tensors.as_ref()?;
        Some(tensors.label(name, "this tensor"))
    }

    pub fn tree_key(&self, key: &str) -> Option<Label> {
        self.models.pair.label(&["tree", key], "declared here")
    }
}

pub fn use_a_release_in(span: Span) -> String {
    match span.until {
        Some(until) => format!("use a release from {} and before {until}", span.from),
        None => format!("use release {} or later", span.from),
    }
}

/// For a fault that only the releases of `span` have.
pub fn use_a_release_after(span: Span) -> String {
    use_a_release_in(Span::from(span.until.unwrap_or(span.from)))
}
