//! Weights, memory-mapped as they are stored, and the layers that are nothing but weights.

mod gauge;
pub mod inspection;
mod linear;
mod mapping;
mod norm;
mod store;
mod weight;

pub use linear::Linear;
pub use norm::RmsNorm;
pub use store::WeightStore;
pub use weight::Weight;
