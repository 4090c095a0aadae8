//! SGLang's traps, a file for each part of a launch.

mod algorithm;
mod eagle3;
mod features;
mod launch;
mod loading;
mod packaging;
mod tables;
mod taps;
mod tree;

use super::Case;

pub(super) fn check(case: &mut Case) {
    algorithm::check(case);
    packaging::check(case);
    tables::check(case);
    taps::check(case);
    loading::check(case);
    tree::check(case);
    launch::check(case);
    features::check(case);
}
