//! Each mode that production uses is in the record, or has an `[[allow]]` of its own.

use crate::finding::{Code, Finding};
use crate::pair::{Allow, ModeTable, Pair};
use crate::record::Record;
use crate::support::secrets;

pub fn not_recorded(pair: &Pair, record: &Record) -> Vec<Finding> {
    let entries = pair.intent.allow.iter();
    let mut unused: Vec<&Allow> = entries
        .filter(|allow| allow.code == Code::ModeNotRecorded.id())
        .collect();
    let mut findings = Vec::new();
    for (index, mode) in pair.intent.mode.iter().enumerate() {
        let is_a_repeat = pair.intent.mode[..index]
            .iter()
            .any(|other| other.name() == mode.name());
        if is_a_repeat || record.trial.iter().any(|trial| trial.has_run(mode)) {
            continue;
        }
        let name = mode.name();
        let number = record.number;
        let message = format!("production uses {name}, which record {number} did not evaluate");
        let help = format!(
            "`draftlock lock` measures it; if it cannot be run here, measure it on the engine, and \
             accept this code with an `[[allow]]` that has `mode = \"{name}\"`"
        );
        let label = pair.label(&["mode", &index.to_string()], "listed here");
        findings.push(Finding {
            allowed: take_an_entry(&mut unused, mode, record),
            ..Finding::new(Code::ModeNotRecorded, message, help).at(label)
        });
    }
    findings
}

/// Gives the reason of the entry that names `mode`, or else of one that names none. That one is then
/// used up, and once it is recorded it is for no mode that came later.
fn take_an_entry(unused: &mut Vec<&Allow>, mode: &ModeTable, record: &Record) -> Option<String> {
    let name = mode.name();
    let was_listed = record.pair_file.mode.iter().any(|old| old.name() == name);
    let is_its_own = |allow: &&Allow| allow.mode == Some(name.to_string());
    let is_free = |allow: &&Allow| allow.mode.is_none() && (was_listed || !record.has_allow(allow));
    let index = unused
        .iter()
        .position(is_its_own)
        .or_else(|| unused.iter().position(is_free))?;
    let allow = unused[index];
    // In format 1, an entry stands for all the modes that were recorded with it.
    if !(record.is_of_format_1() && record.has_allow(allow)) {
        unused.remove(index);
    }
    Some(secrets::redact(&allow.reason))
}
