//! The hub and local folders behind one type: commit, listing, ranged reads, cache.

mod api;
mod body;
mod cache;
mod client;
mod doubts;
mod download;
mod failure;
mod files;
mod folder;
mod gguf_files;
mod headers;
mod hub;
mod listing;
mod memo;
mod oidc;
mod origin;
mod ranges;
mod read_ahead;
mod repository;
mod restored;
mod retry;
mod revision;
mod settings;
mod slots;
mod snapshot;
mod stream;
#[cfg(test)]
mod tests;
mod xet;

pub use files::Source;
pub use gguf_files::gguf_parts;
pub use hub::Hub;
pub use listing::is_inside;
pub use origin::Origin;
pub use read_ahead::Span;
pub use restored::Restored;
pub use stream::Stream;
