//! Serving engines. Each has a folder that implements [`Engine`], and a line in [`ENGINES`].
//! What changed when is in the folder's `releases.rs` and its tables, and nowhere else.

mod assistant;
mod block;
mod case;
pub mod chat;
mod checks;
mod defect;
mod effective;
mod embedding;
mod flag_syntax;
mod flags;
pub mod forms;
mod generated;
mod ggufs;
mod id;
mod ignored;
mod interface;
pub mod launch;
mod launcher;
mod list;
pub mod listing;
pub mod live;
mod llama_cpp;
mod models;
mod presets;
mod reader;
mod release;
mod rules;
mod server;
mod sglang;
mod switches;
mod trtllm;
mod version;
mod vllm;

pub use case::{Case, FlagCase, Reported, UNTRIED, use_a_release_in};
pub use defect::Defect;
pub use effective::{Effective, dtype_in_full, stated_dtype};
pub use flag_syntax::FlagSyntax;
pub use flags::Flags;
pub use ggufs::{GgufFiles, Ggufs};
pub use id::EngineId;
pub use interface::Engine;
pub use list::{
    COMMON_PROMPT_BUILDER, ENGINES, audited, is_alias, mtp_wirings, named, newest_releases,
    rules_for,
};
pub use models::Models;
pub use reader::method_name;
pub use release::{Release, Tables};
pub use rules::Rules;
pub use server::Server;
pub use version::{Span, Version};
