//! vLLM's traps, a file for each part of a launch.

mod eagle3;
mod launch;
mod loading;
mod packaging;
mod weakening;

use super::Case;

pub(super) fn check(case: &mut Case) {
    launch::check(case);
    packaging::check(case);
    loading::check(case);
    weakening::check(case);
}
