//! llama.cpp, which is tested while it runs and has no rules.

mod client;
mod reader;
mod tables;

use super::id::EngineId;
use super::interface::{Connect, Engine};
use super::reader::Reader;

pub struct LlamaCpp;

impl Engine for LlamaCpp {
    fn id(&self) -> EngineId {
        tables::ID
    }

    fn reader(&self) -> &'static Reader {
        &reader::READER
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }
}
