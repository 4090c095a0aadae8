//! What is done with a pair's history: locking, the gate, upgrades and restores.

pub mod bench;
pub mod deployment;
pub mod every_release;
pub mod fix;
mod inputs;
mod lapse;
pub mod lock;
mod regression;
pub mod restore;
pub mod scan;
pub mod sync;
mod terms;
pub mod upgrade;
pub mod verify;

pub use inputs::{Repeat, pair_from};
pub use terms::Terms;
