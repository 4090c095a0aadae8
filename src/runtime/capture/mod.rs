//! The target reads texts with one layer in memory at a time, and some of its states are kept.

mod captured;
mod kept;
mod pass;
mod progress;
mod rounding;
mod saved;
mod wanted;

pub use captured::Captured;
pub use pass::Capture;
pub use wanted::{Fidelity, Wanted};
