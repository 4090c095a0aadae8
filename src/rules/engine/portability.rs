//! With no engine named, a fault of the files that belongs to an engine is a warning that names it.
//! One that every known release of every engine has is the pair's.

use super::judge::{judge, without_release};
use super::{config, speculators};
use crate::engine::{self, Case, Models, Release};
use crate::finding::{Code, Finding, Severity};
use crate::rules::{Subject, not_portable};

pub fn check(subject: &Subject, models: Models, earlier: &[Finding]) -> Vec<Finding> {
    let errors_on = |release: &Release| {
        let mut found = judge(subject, models, release, earlier, rules);
        found.retain(|fault| fault.severity() == Severity::Error);
        found
    };
    let mut faults: Vec<((Code, String), Finding)> = Vec::new();
    for release in engine::newest_releases() {
        for fault in errors_on(&release) {
            let what = without_release(&fault, &release);
            match faults.iter_mut().find(|(other, _)| *other == what) {
                Some((_, same)) => same.message += &format!("; the same goes for {release}"),
                None => faults.push((what, fault)),
            }
        }
    }

    // An engine that is told to trust a model's own code may read its config with that.
    let mut configs = [&subject.target.config, &subject.draft.config]
        .into_iter()
        .flatten();
    let has_code = configs.any(|config| config.get("auto_map").is_some());
    let is_everywhere = |what: &(Code, String)| {
        let mut releases = engine::newest_releases().flat_map(Release::every_known);
        releases.all(|release| {
            let errors = errors_on(&release);
            errors
                .iter()
                .any(|fault| without_release(fault, &release) == *what)
        })
    };
    let weigh = |(what, fault)| {
        if !has_code && is_everywhere(&what) {
            fault
        } else {
            not_portable(fault)
        }
    };
    faults.into_iter().map(weigh).collect()
}

fn rules(case: &mut Case) {
    if case.models.draft_files.is_compiled() || speculators::is_refused(case) {
        return;
    }
    config::check(case);
    case.release.rules().check_files(case);
}
