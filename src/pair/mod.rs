//! The pair file: what the user intends.

mod create;
mod declared;
mod deployment;
pub mod edit;
mod engine;
mod file;
mod load;
mod method;
mod mode;
mod mounts;
mod parse_hints;
mod paths;
mod reference;
mod tree;

pub use create::{folder_for, new_folder};
pub use declared::{Deployment, Overrides, Pair};
pub use deployment::DeploymentTable;
pub use engine::EngineTable;
pub use file::{Allow, Disabled, Evidence, ModelTable, PairFile, TestTable, TreeTable};
pub use load::{discover, locate, name_of, require_spare};
pub use method::Method;
pub use mode::{ModeName, ModeTable};
pub use mounts::Mounts;
pub use paths::{
    FILE_NAME, PAIRS_FOLDER, RECORDS_FOLDER, RESTORED_FOLDER, folder_of, relative_path,
};
pub use reference::{
    Reference, RepoId, check_revision, is_a_model, is_a_repository, is_commit, is_gguf,
    is_short_commit, parse_hub,
};
pub use tree::TreeShape;

pub use crate::support::limits::MOST_NEW_TOKENS;
