//! A pair that names an engine cannot pass on the strength of rules that ignore engines.

use super::{Skip, Subject};
use crate::finding::{Code, Finding};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    if let Some(engine) = &subject.pair.intent.engine {
        let message = format!("draftlock has no rules for what {engine} does with this pair");
        let help = "name no engine to judge the pair alone, or try it on the engine and accept \
                    this code with `[[allow]]`";
        let label = subject.pair.label(&["engine", "name"], "named here");
        findings.push(Finding::new(Code::EngineNotAudited, message, help).at(label));
    }
    Ok(())
}
