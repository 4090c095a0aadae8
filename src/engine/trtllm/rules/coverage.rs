//! How far the rules reach.

use std::fmt::Display;

use crate::engine::{FlagCase, UNTRIED};
use crate::finding::Code;

/// Whether the release is one whose source was read. A fault that later source no longer has is
/// reported only then.
pub fn was_read(case: &FlagCase) -> bool {
    case.is_stated && case.release.is_listed()
}

pub fn unaudited(case: &mut FlagCase, what: impl Display) {
    let what = format!("{what}, which draftlock does not audit");
    case.report(Code::EngineNotAudited, what, UNTRIED);
}
