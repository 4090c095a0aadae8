//! YAML, JSON and TOML as one kind of tree, whose strings remember where they were written.

mod node;
mod parsed;
mod toml;
pub mod yaml;

pub use node::Node;
pub use parsed::Parsed;
