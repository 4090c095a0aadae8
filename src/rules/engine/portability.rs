//! With no engine named, a fault of the files that belongs to an engine is a warning that names it.

use super::{Case, config, judge, sglang, without_release};
use crate::engine::{Models, Product};
use crate::finding::{Code, Finding, Severity};
use crate::rules::Subject;

pub fn check(subject: &Subject, models: Models, earlier: &[Finding]) -> Vec<Finding> {
    let mut faults: Vec<((Code, String), Finding)> = Vec::new();
    for release in Product::ALL.map(Product::newest) {
        let found = judge(subject, models, &release, earlier, rules);
        for fault in found
            .into_iter()
            .filter(|f| f.severity() == Severity::Error)
        {
            let what = without_release(&fault, &release);
            match faults.iter_mut().find(|(other, _)| *other == what) {
                Some((_, same)) => same.message += &format!("; the same goes for {release}"),
                None => faults.push((what, fault)),
            }
        }
    }
    faults
        .into_iter()
        .map(|(_, fault)| crate::rules::not_portable(fault))
        .collect()
}

fn rules(case: &mut Case) {
    if case.subject.draft.is_compiled() {
        return;
    }
    config::check(case);
    if case.release.product == Product::Sglang {
        sglang::tied_head(case);
    }
}
