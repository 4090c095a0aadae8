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
mod window;

pub(super) use tables::tied_head;

use super::Case;

pub(super) fn check(case: &mut Case) {
    algorithm::check(case);
    packaging::check(case);
    tables::check(case);
    taps::check(case);
    loading::check(case);
    tree::check(case);
    window::check(case);
    launch::check(case);
    features::check(case);
}
