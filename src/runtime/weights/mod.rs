//! Weights as they are stored, mapped or streamed, and the layers that are nothing but weights.

mod gauge;
pub mod inspection;
mod linear;
mod mapping;
mod norm;
mod shards;
pub mod spans;
mod store;
mod table;
mod weight;

pub use linear::Linear;
pub use norm::RmsNorm;
pub use shards::{READ_AHEAD_BYTES, Shards};
pub use store::WeightStore;
pub use table::Table;
pub use weight::Weight;
