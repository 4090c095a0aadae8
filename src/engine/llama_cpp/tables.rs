//! What is known of llama.cpp's builds.

use crate::engine::EngineId;

pub const ID: EngineId = EngineId("llama.cpp");
