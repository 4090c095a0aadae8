//! Small edits of deployment files, in the style of what stands around them. No form is known here:
//! each function proposes edits, the best first, and the caller keeps the first that reads back right.

pub mod entries;
mod extent;
mod item;
mod quoting;
mod revised;
mod splice;
pub mod value;
pub mod variables;
pub mod words;

pub use quoting::{can_be_written, is_plain};
pub use revised::{Revised, Revision};
pub use splice::Edit;
