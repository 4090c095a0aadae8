//! llama.cpp, which is tested while it runs and has no rules.

mod tables;

use super::id::EngineId;
use super::interface::Engine;

pub struct LlamaCpp;

impl Engine for LlamaCpp {
    fn id(&self) -> EngineId {
        tables::ID
    }
}
