//! A container, wherever a file describes one: an image, a command and variables.

mod budget;
mod command;
mod placeholder;
mod split;
#[cfg(test)]
pub mod tests;
mod tree;

pub use budget::Budget;
pub use command::{Container, any_of, name_of};
pub use placeholder::{expanded, is_a_template, templated};
pub use split::split;
pub use tree::{Site, sites, variables};
