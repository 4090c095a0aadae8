//! vLLM's rules, a file for each part of a launch.

mod class;
mod eagle3;
mod file_defects;
mod launch;
mod launch_defects;
mod loading;
mod method;
mod packaging;
mod revisions;
mod taps;
mod weakening;

use super::method::maps_token_ids;
use super::{effective, flags, releases};
use crate::engine::{Case, Defect, Effective, Models, Release, Rules, Tables};
use crate::finding::Finding;
use crate::pair::Method;

pub struct VllmRules;

impl Rules for VllmRules {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }

    fn defects(&self) -> &'static [&'static [Defect]] {
        &[file_defects::DEFECTS, launch_defects::DEFECTS]
    }

    fn check(&self, case: &mut Case) {
        method::check(case);
        launch::check(case);
        revisions::check(case);
        packaging::check(case);
        loading::check(case);
        weakening::check(case);
    }

    fn method_setting(&self, method: Method) -> String {
        format!("\"method\": \"{}\"", flags::spelling(method))
    }

    fn missing_draft(&self, method: Method) -> Finding {
        method::missing_draft(method)
    }

    fn serves_speculators(&self) -> bool {
        true
    }

    fn maps_token_ids(&self, release: &Release) -> bool {
        maps_token_ids(release)
    }

    fn drops_fc_bias(&self) -> bool {
        true
    }
}
