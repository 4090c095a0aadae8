//! With no engine named, a fault of the files that belongs to an engine is a warning that names it.
//! One that every known release of every engine has is the pair's.

use super::{Case, config, judge, sglang, without_release};
use crate::engine::{EngineId, Models, Release};
use crate::finding::{Code, Finding, Severity};
use crate::rules::Subject;

pub fn check(subject: &Subject, models: Models, earlier: &[Finding]) -> Vec<Finding> {
    let errors_on = |release: &Release| {
        let mut found = judge(subject, models, release, earlier, rules);
        found.retain(|fault| fault.severity() == Severity::Error);
        found
    };
    let mut faults: Vec<((Code, String), Finding)> = Vec::new();
    for release in EngineId::ALL.map(EngineId::newest) {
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
        let mut releases = EngineId::ALL.into_iter().flat_map(|product| {
            let release = move |version| Release {
                version,
                ..product.newest()
            };
            product
                .newest()
                .tables
                .releases
                .to_vec()
                .into_iter()
                .map(release)
        });
        releases.all(|release| {
            (errors_on(&release).iter()).any(|fault| without_release(fault, &release) == *what)
        })
    };
    let weigh = |(what, fault)| match !has_code && is_everywhere(&what) {
        true => fault,
        false => crate::rules::not_portable(fault),
    };
    faults.into_iter().map(weigh).collect()
}

fn rules(case: &mut Case) {
    if case.subject.draft.is_compiled() {
        return;
    }
    config::check(case);
    if case.release.id() == EngineId::Sglang {
        sglang::tied_head(case);
    }
}
