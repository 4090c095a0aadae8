//! llama.cpp, which is tested while it runs and has no rules by build.

mod client;
mod reader;
mod tables;
mod vocabulary;

use super::id::EngineId;
use super::interface::{Connect, Engine};
use super::reader::Reader;
use crate::checkpoint::GgufVocabulary;
use crate::finding::Finding;

pub struct LlamaCpp;

impl Engine for LlamaCpp {
    fn id(&self) -> EngineId {
        tables::ID
    }

    fn reader(&self) -> &'static Reader {
        &reader::READER
    }

    fn check_gguf_vocabularies(
        &self,
        target: &GgufVocabulary,
        draft: &GgufVocabulary,
    ) -> Option<Finding> {
        vocabulary::check(target, draft)
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }
}
