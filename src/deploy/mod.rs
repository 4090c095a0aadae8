//! The ways in which a server is deployed, each reduced to the processes that it starts. Nothing is
//! run, and no engine is named: the caller says which programs it is looking for.

mod catalog;
mod command;
mod compose;
mod container;
pub mod data;
mod dockerfile;
pub mod edit;
mod files;
mod form;
mod forms;
mod kubernetes;
pub mod open;
mod place;
mod process;
mod program;
mod replicas;
mod scan;
pub mod shell;
mod software;
#[cfg(test)]
mod tests;
mod text;
mod walk;
mod word;
mod wrappers;

pub use files::Files;
pub use form::{Search, Started};
pub use place::{Download, Model, Pin, Place};
pub use process::ProcessSpec;
pub use program::{ImageRuns, Program, Servers};
pub use scan::{Found, Unread};
pub use software::{Image, Software};
pub use text::Text;
pub use word::{is_flag, is_yaml};
