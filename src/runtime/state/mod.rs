//! What a model remembers of a sequence.
//!
//! A pass over a tree only adds pending rows, each with a parent. Nothing of them is kept until a
//! path is committed, so a rejected token leaves no trace.

mod kv_cache;
mod recurrent;
mod sequence;

pub use kv_cache::KvBuffer;
pub use recurrent::RecurrentState;
pub use sequence::{LayerState, Segment, SequenceState};
