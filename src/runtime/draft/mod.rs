//! Every kind of draft, behind one forward pass. A method's own part is its `InputProjection`.

mod eagle3;
mod input;
mod load;
mod model;
mod mtp;
mod variation;

pub use model::{Draft, Guess};
pub use variation::{MtpNorms, Variation};
