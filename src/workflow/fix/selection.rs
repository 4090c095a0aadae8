//! Which fixes to make next, and why the others are left.

use schemars::JsonSchema;
use serde::Serialize;

use super::layout;
use crate::audit::Audit;
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Fix, Layout, Severity, Side, TensorFix};
use crate::support::text::join;

/// It ends a search that never settles.
const MOST_ROUNDS: usize = 12;

/// What `fix` did about one finding.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Applied {
    /// Absent for the layout that `--layout` asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    pub fixes: Vec<Fix>,
}

pub struct Selector {
    pub applied: Vec<Applied>,
    layout: Option<Layout>,
    why_not_copied: Option<String>,
    rounds: usize,
}

impl Selector {
    pub fn new(original: &Audit, layout: Option<Layout>) -> Result<Self> {
        let why_not_copied = why_not_copied(original);
        if let Some((why, _)) = why_not_copied.as_ref().zip(layout) {
            return Err(Error::input(format!(
                "--layout: {why}, so it cannot be repackaged"
            )));
        }
        Ok(Self {
            applied: Vec::new(),
            layout,
            why_not_copied,
            rounds: 0,
        })
    }

    pub fn copies(&self) -> bool {
        self.why_not_copied.is_none()
    }

    /// Nothing if the pair fails and no fix would change that.
    pub fn next(&self, audit: &Audit, findings: &[Finding]) -> Result<Vec<Applied>> {
        let standing = findings.iter().filter(|finding| finding.allowed.is_none());
        let fixable = Vec::from_iter(standing.clone().filter(|finding| self.can_fix(finding)));
        if self.rounds == MOST_ROUNDS || !self.can_be_written(audit, &fixable) {
            return Ok(Vec::new());
        }
        let asked = self.layout.map(|layout| Fix::Repackage { layout });
        if let Some((layout, model)) = self.layout.zip(audit.draft.checkpoint.model.as_ref())
            && asked.as_ref().is_some_and(|fix| !self.has_made(fix))
        {
            layout::require_fit(model, layout)
                .map_err(|why| Error::input(format!("--layout {layout}: {why}")))?;
            return Ok(vec![Applied {
                code: None,
                message: None,
                fixes: Vec::from_iter(asked),
            }]);
        }
        let is_an_error = |finding: &Finding| finding.severity() == Severity::Error;
        let is_hopeless =
            standing.into_iter().any(is_an_error) && !fixable.iter().copied().any(is_an_error);
        if is_hopeless && self.rounds == 0 {
            return Ok(Vec::new());
        }
        // It moves the keys and the tensors that other fixes name, so it has a round to itself.
        let repackages = |finding: &&Finding| {
            finding
                .fixes
                .iter()
                .any(|fix| matches!(fix, Fix::Repackage { .. }))
        };
        let alone = fixable.iter().copied().find(repackages);
        let applied = |finding: &Finding| Applied {
            code: Some(finding.code.id()),
            message: Some(finding.message.clone()),
            fixes: finding.fixes.clone(),
        };
        Ok(alone
            .map_or(fixable, |finding| vec![finding])
            .into_iter()
            .map(applied)
            .collect())
    }

    /// Notes that `next` is being done, and gives each of its fixes once.
    pub fn take(&mut self, next: Vec<Applied>) -> Vec<Fix> {
        self.rounds += 1;
        let mut fixes = Vec::new();
        for mut applied in next {
            applied.fixes.retain(|fix| !fixes.contains(fix));
            fixes.extend_from_slice(&applied.fixes);
            self.applied
                .extend(Some(applied).filter(|applied| !applied.fixes.is_empty()));
        }
        fixes
    }

    /// What a user could have expected to be fixed, and was not.
    pub fn notes(&self, findings: &[Finding]) -> Vec<Finding> {
        let mut notes = Vec::from_iter(self.why_not_copied.iter().map(|why| {
            let message = format!("{why}, so only the pair file's flags can be fixed");
            Finding::new(
                Code::NotFixed,
                message,
                "make any other fix in a copy of that model",
            )
        }));
        for finding in findings.iter().filter(|finding| finding.allowed.is_none()) {
            if let Some(why) = finding.fixes.iter().find_map(|fix| self.obstacle(fix)) {
                let message = format!("the fix for {} was not made: {why}", finding.code.id());
                notes.push(Finding::new(Code::NotFixed, message, join(&finding.fixes)));
            }
        }
        notes
    }

    fn has_made(&self, fix: &Fix) -> bool {
        self.applied
            .iter()
            .any(|applied| applied.fixes.contains(fix))
    }

    fn can_fix(&self, finding: &Finding) -> bool {
        let mut fixes = finding.fixes.iter();
        fixes.clone().any(|fix| !self.has_made(fix))
            && fixes.all(|fix| self.obstacle(fix).is_none())
    }

    fn obstacle(&self, fix: &Fix) -> Option<&'static str> {
        let is_of_the_layout = match fix {
            Fix::Repackage { .. } => true,
            Fix::SetConfigKey { key, .. } => key == "architectures",
            Fix::Tensors(TensorFix::RenameTensors { to, .. }) => to.ends_with("midlayer."),
            _ => false,
        };
        match fix.edited_side() {
            _ if matches!(fix, Fix::SetRelease { .. }) => {
                Some("it needs another release of the engine")
            }
            Some(Side::Target) => Some("it is in the target's files"),
            Some(_) if !self.copies() => Some("the draft is not copied"),
            Some(_) if is_of_the_layout && self.layout.is_some() => Some("it would undo --layout"),
            _ => None,
        }
    }

    /// A pair file cannot say that a launch line is open, and a copy needs files that can be read.
    fn can_be_written(&self, audit: &Audit, fixable: &[&Finding]) -> bool {
        let draft = &audit.draft.checkpoint;
        let mut of_the_line = audit.pair.launch_findings.iter();
        let reindexes = |finding: &&Finding| {
            finding
                .fixes
                .contains(&Fix::RebuildIndex { side: Side::Draft })
        };
        let is_readable =
            draft.config.is_some() && (draft.tensors.is_some() || fixable.iter().any(reindexes));
        of_the_line.all(|finding| finding.severity() > Severity::Unproven)
            && (is_readable || !self.copies())
    }
}

fn why_not_copied(audit: &Audit) -> Option<String> {
    let draft = &audit.draft.checkpoint;
    let names_code = draft
        .config
        .as_ref()
        .is_some_and(|config| config.get("auto_map").is_some());
    if draft.is_inside_a_model || audit.pair.draft.is_none() {
        Some(format!(
            "the draft is the MTP layer inside {}",
            draft.origin
        ))
    } else if draft.is_compiled() {
        Some("the draft is a compiled bundle".to_owned())
    } else if names_code && draft.model.as_ref().is_some_and(|model| !model.is_known()) {
        Some("the draft needs code of its own, which is never copied".to_owned())
    } else {
        None
    }
}
