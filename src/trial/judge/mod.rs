//! Measurements to findings.

mod acceptance;
mod diagnosis;
mod output;
mod probe;
mod thresholds;
mod unused_state;

pub use diagnosis::no_fix;
pub use thresholds::{PROBE_FLOOR, default_floor};

pub use unused_state::needs_no_state;

use self::acceptance::{acceptance, in_a_further_mode};
use self::diagnosis::of_diagnosis;
use self::output::{differing_output, looping, near_ties};
use self::probe::of_probe;
use self::unused_state::unused_state;
use super::results::Trial;
use crate::finding::{Code, Finding};
use crate::pair::{ModeTable, Pair};

pub fn findings(trial: &Trial, pair: &Pair) -> Vec<Finding> {
    let mut findings = Vec::new();
    for control in trial.artifact_controls.iter().filter(|c| !c.rejected) {
        findings.push(Finding::new(
            Code::ControlNotRejected,
            format!(
                "the control `{}` did not raise {}",
                control.name, control.expected
            ),
            "that rule proves nothing for this pair; please report it as a fault in draftlock",
        ));
    }
    findings.extend(
        trial
            .modes
            .iter()
            .filter_map(|mode| differing_output(mode, trial.is_live())),
    );
    findings.extend(trial.modes.iter().filter_map(near_ties));
    if let Some((first, others)) = trial.modes.split_first() {
        findings.extend(looping(first));
        let in_the_first = acceptance(first, trial.floor, pair);
        // A draft that is dead in the first mode is so in all, and one cause needs one finding.
        if in_the_first
            .iter()
            .all(|finding| finding.code != Code::LikeControl)
        {
            findings.extend(
                others
                    .iter()
                    .flat_map(|mode| in_a_further_mode(mode, trial.floor, pair)),
            );
        }
        findings.extend(in_the_first);
    }
    findings.extend(
        trial
            .probe
            .iter()
            .flat_map(|probe| of_probe(probe, trial.floor, pair)),
    );
    findings.extend(trial.diagnosis.iter().flat_map(of_diagnosis));
    findings.extend(unused_state(trial));
    let faults = trial.weights.iter().flat_map(|weights| &weights.faults);
    findings.extend(faults.map(|fault| fault.finding()));
    for (index, mode) in pair.intent.mode.iter().enumerate() {
        if !trial.has_run(mode) {
            let message = format!("production uses {}", why_not_run(trial, mode));
            let help = "`verify` calls a record without it unproven";
            let label = pair.label(&["mode", &index.to_string()], "listed here");
            findings.push(Finding::new(Code::ModeNotRun, message, help).at(label));
        }
    }
    findings
}

pub fn why_not_run(trial: &Trial, mode: &ModeTable) -> String {
    let entry = trial
        .modes_not_run
        .iter()
        .find(|entry| entry.name == mode.name());
    let reason = entry.map_or(String::new(), |entry| format!(": {}", entry.reason));
    format!("{}, and that was not run{reason}", mode.name())
}

/// Whether the draft does too little, which a diagnosis might explain.
pub fn finds_it_weak(trial: &Trial, pair: &Pair) -> bool {
    let first_mode = trial
        .modes
        .first()
        .map(|mode| acceptance(mode, trial.floor, pair));
    let findings = first_mode.or(trial
        .probe
        .as_ref()
        .map(|probe| of_probe(probe, trial.floor, pair)));
    findings
        .iter()
        .flatten()
        .any(|f| matches!(f.code, Code::LikeControl | Code::BelowFloor))
}
