//! Launch lines, read as pairs and written from them, for each engine that has a launcher.

mod arguments;
mod config;
mod deployed;
mod harmless;
mod launchable;
mod line;
mod server;
mod write;

pub use arguments::{absorb, has_a_method, named, without_the_pair};
pub use deployed::{Deployed, search};
pub use harmless::as_served;
pub use launchable::Launchable;
pub use line::{Line, assumed_release, parse};
pub use write::write;

pub use super::launcher::{Launch, Served, Speculation};
