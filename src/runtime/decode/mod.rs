//! Plain and speculative decoding.

mod beam;
pub mod choice;
pub mod draft_length;
pub mod generation;
mod observer;
pub mod plain;
pub mod predictor;
pub mod propose;
pub mod request;
pub mod speculate;
pub mod trace;
pub mod verifier;
