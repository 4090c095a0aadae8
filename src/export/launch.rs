//! A record as the line that starts it on an engine.

use std::path::Path;

use super::Exported;
use crate::audit::{Audit, CheckpointCache, ModelEntry};
use crate::engine::launch::{self, Launch, Launchable, Served, Speculation};
use crate::error::{ErrorKind, Result};
use crate::finding::{Code, Finding, Severity, Side, Verdict};
use crate::pair::{EngineTable, PairFile, Reference};
use crate::record::availability::RecordedModel;
use crate::record::{Record, settings};
use crate::rules::policy::Policy;
use crate::rules::{self, Assessment};
use crate::support::text::join;

pub struct LaunchLine<'a> {
    pub checkpoints: &'a CheckpointCache<'a>,
    pub pair_folder: &'a Path,
    pub record: &'a Record,
    /// The pair file, for the paths that a record does not keep.
    pub local: Option<&'a PairFile>,
    pub engine: Launchable,
    /// A release in place of the recorded one.
    pub version: Option<String>,
}

impl LaunchLine<'_> {
    /// The line, if it starts the recorded files and the engine's rules find no fault with it.
    pub fn checked(&self) -> Result<Exported> {
        let mut findings = Vec::new();
        let is_recorded = self.record.number > 0;
        for (side, model) in self.record.deployment.models().filter(|_| is_recorded) {
            let recorded = self.recorded_model(side, model);
            // A line pins a commit, but cannot pin what is in a folder.
            if matches!(recorded.place()?, Reference::Folder { .. }) {
                findings.extend(recorded.fault()?);
            }
        }
        let line = if findings.is_empty() {
            self.write(&mut findings)?
        } else {
            None
        };
        let Some(line) = line else {
            return Ok(Exported::refused(findings));
        };
        let mut assessment = match self.audit(&line) {
            Err(error)
                if error.kind != ErrorKind::Input
                    && self.own_engine().is_some()
                    && self.version.is_none() =>
            {
                let message = format!(
                    "the line is as recorded, and could not be checked again: {}",
                    error.message
                );
                findings.push(Finding::new(
                    Code::NotConfirmed,
                    message,
                    "`draftlock verify` does, once the hub can be reached",
                ));
                Assessment::default()
            }
            audited => audited?,
        };
        if !is_recorded {
            let message = "the pair has no record, so this line is of a pair that was never tested";
            findings.push(Finding::new(
                Code::NotConfirmed,
                message,
                "`draftlock lock` tests and records it",
            ));
        }
        assessment.findings.extend(findings);
        let verdict = assessment.verdict(false);
        Ok(Exported {
            text: (verdict != Verdict::Fail).then(|| line + "\n"),
            verdict: Some(verdict).filter(|verdict| *verdict != Verdict::Pass),
            written: None,
            assessment,
        })
    }

    /// The line, unless the engine has no flags for the pair. No rule is run.
    pub fn write(&self, findings: &mut Vec<Finding>) -> Result<Option<String>> {
        let deployment = &self.record.deployment;
        let mut models = deployment
            .models()
            .map(|(side, model)| self.served(side, model));
        let target = models.next().expect("every pair has a target")?;
        let draft = models.next().transpose()?;
        // An engine may tell NEXTN from its alias EAGLE, so on its own a pair keeps its spelling.
        let typed = self
            .record
            .pair_file
            .method
            .filter(|_| self.own_engine().is_some());
        let both = typed.or(deployment.method).zip(deployment.tree);
        let table = self.table(findings);
        let launch = Launch {
            speculation: both.map(|(method, tree)| Speculation {
                method,
                draft: draft.or(self.record.pair_file.draft.as_ref().map(|_| target.clone())),
                tree: tree.effective,
            }),
            target,
            release: self.release(),
        };
        let line = launch::write(self.engine, &table, &launch).inspect_err(|why| {
            let (code, help) = if deployment.tree.is_some_and(|tree| tree.effective.topk > 1) {
                (
                    Code::EngineTree,
                    "`upgrade --topk 1` tests and records a chain",
                )
            } else {
                (Code::EngineFlags, "correct it under [engine]")
            };
            findings.push(Finding::new(code, why, help));
        });
        Ok(line.ok())
    }

    /// What the engine's rules have against `line`, if the pair was never audited for that engine
    /// and its files can be read now.
    pub fn doubts(&self, line: &str) -> Vec<Finding> {
        let audited = self.own_engine().is_none().then(|| self.audit(line).ok());
        let findings = audited.flatten().unwrap_or_default().findings.into_iter();
        let errors = findings
            .filter(|finding| finding.severity() == Severity::Error && finding.allowed.is_none());
        let doubt = |finding: Finding| {
            let message = format!(
                "the launch line may not start the pair: {}",
                finding.message
            );
            Finding::new(Code::NotConfirmed, message, finding.help)
        };
        errors.map(doubt).collect()
    }

    /// Reads `line` back as `check --command` would, and gives what the engine's rules make of it.
    fn audit(&self, line: &str) -> Result<Assessment> {
        if self.record.deployment.draft.is_none() {
            return Ok(Assessment::default());
        }
        let mut pair = launch::parse(line)?.pair;
        pair.intent.allow.clone_from(&self.record.pair_file.allow);
        if let Some(engine) = &mut pair.intent.engine {
            engine.version = self.release();
        }
        let audit = Audit::gather_from(self.checkpoints, pair)?;
        let mut assessment = rules::run(&audit.subject());
        assessment.judge(&audit.pair, Policy::default());
        assessment
            .findings
            .retain(|finding| finding.code.id().starts_with("engine::"));
        assessment
            .skipped
            .retain(|skipped| skipped.rule == "engine");
        Ok(assessment)
    }

    fn release(&self) -> Option<String> {
        let recorded = || self.own_engine()?.version.clone();
        self.version.clone().or_else(recorded)
    }

    /// The recorded engine, if the line is for that one.
    fn own_engine(&self) -> Option<&EngineTable> {
        let engine = self.record.deployment.engine.as_ref();
        engine.filter(|engine| Launchable::named(&engine.name) == Some(self.engine))
    }

    fn recorded_model<'a>(&'a self, side: Side, model: &'a ModelEntry) -> RecordedModel<'a> {
        RecordedModel {
            checkpoints: self.checkpoints,
            pair_folder: self.pair_folder,
            side,
            model,
        }
    }

    fn served(&self, side: Side, model: &ModelEntry) -> Result<Served> {
        Ok(
            match model.with_its_file(self.recorded_model(side, model).place()?) {
                Reference::Hub { repo, revision } => Served {
                    name: repo.to_string(),
                    commit: revision,
                },
                // In full, so that the line works from any folder.
                Reference::Folder { path, .. } => Served {
                    name: path
                        .canonicalize()
                        .or_else(|_| std::path::absolute(&path))
                        .unwrap_or(path)
                        .display()
                        .to_string(),
                    commit: None,
                },
            },
        )
    }

    /// The arguments and variables that go on the line, where no secret ever does.
    fn table(&self, findings: &mut Vec<Finding>) -> EngineTable {
        let mut left_out =
            |message: String, help| findings.push(Finding::new(Code::LeftOut, message, help));
        let recorded = &self.record.pair_file;
        let settings = self.local.map_or_else(
            || recorded.clone(),
            |local| settings::with_local_values(recorded, local),
        );
        let mut engine = self.engine.table();
        match settings.engine {
            Some(own) if self.own_engine().is_some() => {
                let (own, names) = own.without_secrets();
                engine.args = own.args;
                engine.env = own.env;
                if !names.is_empty() {
                    let message = format!(
                        "the line leaves out the engine's keys and tokens, in {}",
                        join(names)
                    );
                    left_out(message, "add them where the server is started");
                }
                let open = engine.holders_of(|value| value.contains('$'));
                if !open.is_empty() {
                    let message = format!("the line has a `$` as plain text in {}", join(open));
                    left_out(message, "if that stands for a variable, write its value in");
                }
            }
            Some(other) if !other.args.is_empty() || !other.env.is_empty() => {
                let message = format!(
                    "the line leaves out the pair's arguments and variables, which are for {other}"
                );
                left_out(
                    message,
                    "`upgrade --engine` moves the pair to another engine",
                );
            }
            _ => {}
        }
        findings.extend(settings::left_out_of(&engine, "the line"));
        engine
    }
}
