//! The pair as the named engine loads it, where that is not what the files alone would give.

use crate::audit::Audit;
use crate::runtime::Runnable;

pub fn configure(audit: &Audit, target: &mut Runnable, _draft: &mut Runnable) {
    target.taps = audit.taps().into_iter().map(|tap| tap as usize).collect();
}
