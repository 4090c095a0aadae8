//! The decoder layer that targets and drafts of every family share, and a file for each `Op`.

mod attention;
mod batch;
mod experts;
mod gated_delta_net;
mod layer;
mod mlp;
mod modules;
mod moe;
mod rope;
mod router;

pub use attention::Attention;
pub use batch::Batch;
pub use layer::Layer;
pub use modules::{linear, norm};
