//! The ways in which a server is deployed, each reduced to the processes that it starts. Nothing is
//! run, and no engine is named: the caller says which programs it is looking for.

mod command;
pub mod open;
mod place;
mod process;
mod program;
pub mod shell;
mod software;
mod word;
mod wrappers;

pub use place::Place;
pub use process::ProcessSpec;
pub use program::{Program, Servers};
pub use software::{Image, Software};
pub use word::is_flag;
