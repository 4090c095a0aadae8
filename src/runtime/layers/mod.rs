//! The decoder layer that targets and drafts of every family share, and a file for each `Op`.

mod attention;
mod batch;
mod compressed;
mod convolution;
mod embedding;
mod experts;
mod final_norm;
mod gated_delta_net;
mod hyper_connection;
mod indexer;
mod irope;
mod latent;
mod layer;
mod mamba;
mod mlp;
mod modules;
mod moe;
mod moe_beside_mlp;
mod recurrence;
mod rope;
mod router;
mod shared_attention;

pub use attention::Attention;
pub use batch::Batch;
pub use embedding::Embedder;
pub use final_norm::FinalNorm;
pub use hyper_connection::mean_of_streams;
pub use layer::Layer;
pub use modules::{linear, norm};
