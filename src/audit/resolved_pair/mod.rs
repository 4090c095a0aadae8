//! A pair with nothing left open, and the files that it consists of.

mod files;
mod mentions;
mod named;
mod pair;

pub use files::{
    FileEntry, ModelEntry, TEMPLATE_KEY, holds_a_secret, is_a_file_with_a_secret,
    is_listed_in_format_1, served_names, statements_of,
};
pub(super) use named::code_elsewhere;
pub use named::{Located, NamedFile, named_files, project_of};
pub use pair::{FileOrigin, ResolvedPair, TreeEntry};
