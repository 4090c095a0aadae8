//! llama.cpp, which is tested while it runs and has no rules.

mod client;
mod tables;

use super::id::EngineId;
use super::interface::Engine;
use crate::engine::live::{Client, ModelCard};

pub struct LlamaCpp;

impl Engine for LlamaCpp {
    fn id(&self) -> EngineId {
        tables::ID
    }

    fn client(&self, card: &ModelCard) -> Option<Box<dyn Client>> {
        client::of(card)
    }
}
