//! Compares the form in which each module is stored with the form in which a release builds it.
//!
//! The scheme and its lists say what is built, unless a row of the engine's table says otherwise.

mod built;
mod faults;
mod place;
mod row;
mod subject;

pub use faults::{faults, target_head};
pub use row::{Does, Forms, Fusing, IN_LAYERS, Row};
pub use subject::{Class, Subject};
