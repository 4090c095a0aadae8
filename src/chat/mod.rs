//! A chat request, and what transformers does with one: its Jinja and its tokenizers. How an engine
//! uses them is in that engine's folder.

mod class;
mod doubt;
pub mod jinja;
mod request;
mod tokenizer;

pub use class::Classes;
pub use doubt::{AS_IDS, Doubt};
pub use jinja::Jinja;
pub use request::{Message, Options, Request, text_of_part};
pub use tokenizer::{Loading, Tokenizer};
