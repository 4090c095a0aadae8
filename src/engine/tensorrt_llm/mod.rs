//! TensorRT-LLM, whose servers are found and listed. It has no rules and no client.

mod reader;

use super::id::EngineId;
use super::interface::Engine;
use super::reader::Reader;

pub struct TensorRtLlm;

impl Engine for TensorRtLlm {
    fn id(&self) -> EngineId {
        EngineId("TensorRT-LLM")
    }

    fn reader(&self) -> &'static Reader {
        &reader::READER
    }
}
