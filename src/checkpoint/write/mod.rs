//! Writes the files of a corrected copy of a model.

mod card;
mod config;
mod edits;
mod weights;

pub use card::with_base_models;
pub use config::ConfigFile;
pub use weights::Weights;
