//! Small tools that know nothing about pairs, for every other module to use.

pub mod atomic;
pub mod bounded;
pub mod contain;
pub mod difference;
pub mod digest;
pub mod disk;
#[cfg(test)]
pub mod fuzz;
pub mod interrupt;
pub mod limits;
pub mod output;
pub mod progress;
pub mod secrets;
#[cfg(test)]
pub mod shared;
pub mod sniff;
pub mod text;
pub mod threads;
