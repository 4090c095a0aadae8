//! A shell script's text to its tree. `shlex` will not do, since it knows only quotes.

mod brackets;
mod commands;
mod parser;
mod simple;
mod tree;
mod words;

pub use commands::{document, parse, words};
pub use tree::{Form, Node, Parameter, Part, Redirections, Script, Simple, Word};
