//! Launch lines, read as pairs and written from them, for each engine that has a launcher.

mod arguments;
mod config;
mod deployed;
mod deployed_pair;
pub mod edit;
mod harmless;
pub mod image;
mod launchable;
mod line;
mod models;
mod obstacles;
mod places;
mod reading;
mod router;
mod scanner;
mod server;
mod settings;
mod write;

pub use arguments::{absorb, has_a_method, named, restate_the_length, without_the_pair};
pub use deployed::{Deployed, Given};
pub use harmless::as_served;
pub use launchable::Launchable;
pub use line::{Line, assumed_release, parse};
pub use scanner::{Scanned, Scanner};
pub use settings::{FlagValue, json_or_string};
pub use write::write;

pub use super::launcher::{Launch, Served, Speculation};
