//! One record and its files in a tar archive, from which a pair comes back with no network.
//!
//! The entries are the manifest, the record, perhaps `prompts`, and then `target/FILE` and
//! `draft/FILE` for the files that the record lists, and `pair/N/FILE` for its Nth named file.

mod archive;
mod manifest;
mod pack;
mod unpack;

#[cfg(test)]
pub use manifest::Manifest;
pub use pack::Packing;
pub use unpack::{Bundle, Unpacked};
