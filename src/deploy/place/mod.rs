//! Where a command runs: its variables, its files and what is installed there.

mod changes;
mod containers;
mod disk;
mod location;
mod model;
mod paths;
mod state;
#[cfg(test)]
mod tests;
mod view;

pub use containers::is_a_volume;
pub use location::Location;
pub use model::{Download, Model, Pin};
pub use state::Place;
