//! Small tools that know nothing about pairs, for every other module to use.

pub mod atomic;
pub mod difference;
pub mod digest;
pub mod progress;
pub mod secrets;
pub mod text;
pub mod threads;
