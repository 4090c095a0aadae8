//! Every kind of draft. A method's own part is its `InputProjection`. Most draft a token in each
//! pass, and a block draft fills a whole block in one.

mod assistant;
mod assistant_variation;
mod block;
mod block_pass;
mod correction;
mod eagle3;
mod input;
mod load;
mod model;
mod mtp;
mod variation;

pub use assistant_variation::AssistantVariation;
pub use block::{Block, BlockVariation};
pub use block_pass::Blocks;
pub use model::{Draft, Guess};
pub use variation::{MtpNorms, Variation};
