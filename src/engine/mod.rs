//! Serving engines. Each has a folder that implements [`Engine`], and a line in [`ENGINES`].
//! What changed when is in the folder's `releases.rs` and its tables, and nowhere else.

pub mod chat;
mod effective;
mod flag_syntax;
mod flags;
mod id;
mod interface;
pub mod launch;
mod launcher;
mod list;
pub mod live;
mod llama_cpp;
mod models;
mod release;
mod rules;
pub mod sglang;
mod skip_lists;
mod version;
pub mod vllm;

pub use effective::{Effective, dtype_in_full};
pub use flag_syntax::FlagSyntax;
pub use flags::Flags;
pub use id::EngineId;
pub use interface::Engine;
pub use list::{ENGINES, named};
pub use models::Models;
pub use release::{Release, Tables};
pub use rules::Rules;
pub use version::{Span, Version};
