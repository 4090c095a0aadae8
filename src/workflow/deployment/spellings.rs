//! Whether the recorded build takes the pair's settings under the names that a server gives them.

use super::difference::{Difference, Drift, Setting};
use crate::engine::Release;
use crate::engine::launch::Deployed;
use crate::finding::{Fix, Severity};
use crate::pair::EngineTable;
use crate::rules;

/// A record keeps the pair and no spelling of it, and builds rename their flags and variables.
pub fn compare(recorded: &EngineTable, server: &Deployed, drift: &mut Drift) {
    let has_builds = Release::of(recorded).is_ok_and(|own| own.tables.lists_builds());
    let Some(own) = server.server().ok().filter(|_| has_builds) else {
        return;
    };
    let table = EngineTable {
        version: recorded.version.clone(),
        ..own.table
    };
    let flags = &server.reading.flags;
    let renamed = |fix: &Fix| {
        let (setting, recorded, found) = match fix.clone() {
            Fix::RemoveFlag { flag } => (Setting::Flag(flag.clone()), None, flags.word(&flag)),
            Fix::RemoveEnv { name } => {
                (Setting::Variable(name.clone()), None, flags.env.get(&name))
            }
            Fix::SetFlag { flag, value } => (Setting::Flag(flag), value, None),
            Fix::SetEnv { name, value } => (Setting::Variable(name), Some(value), None),
            _ => return None,
        };
        Some(Difference::new(setting, recorded, found))
    };
    let agreed = drift.differences.is_empty();
    for mut fault in rules::check_flags(&table) {
        let is_a_renaming = fault.severity() == Severity::Error && fault.fixes.len() == 2;
        let edits: Option<Vec<_>> = fault.fixes.iter().map(renamed).collect();
        match edits.filter(|_| is_a_renaming) {
            Some(mut edits) => {
                edits.retain(|edit| {
                    drift
                        .differences
                        .iter()
                        .all(|own| own.setting != edit.setting)
                });
                drift.differences.extend(edits);
            }
            None if agreed && fault.severity() <= Severity::Unproven => {
                server.locate(&mut fault);
                drift.doubts.push(fault);
            }
            None => {}
        }
    }
}
