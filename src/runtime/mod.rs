//! The embedded runtime: one decoder driven by config, the drafts, the tree and the kernels.

pub mod agreement;
mod backend;
mod capture;
mod decode;
mod decoder;
mod draft;
mod layers;
mod lender;
pub mod memory;
mod opened;
pub mod peak;
mod probed_draft;
mod reading;
mod rows;
mod runnable;
mod state;
mod weights;

#[cfg(test)]
mod tests;

pub use backend::BackendRef;
pub use backend::device::DeviceChoice;
pub use backend::sample::Sampler;
pub use backend::thread_pool::threads;
pub use capture::{Capture, Captured, Fidelity, Wanted};
pub use decode::draft_length::{DraftLengthPolicy, Length, chain};
pub use decode::generation::{Generation, Round};
pub use decode::propose::Drafter;
pub use decode::request::{Decoding, Request, Stop};
pub use decode::speculate::speculate;
pub use decode::trace::{Trace, trace};
pub use decode::verifier::{Replay, TargetVerifier, Transcript};
pub use decode::{plain, predictor, speculate};
pub use decoder::Decoder;
pub use draft::{AssistantVariation, BlockVariation, Draft, MtpNorms, Variation};
pub use lender::Lender;
pub use opened::Opened;
pub use probed_draft::ProbedDraft;
pub use reading::{FINAL, Reading, Text};
pub use runnable::{BlockLaunch, Runnable};
pub use weights::inspection;
