//! vLLM.

pub(super) mod chat;
mod client;
mod effective;
pub mod flags;
mod hybrid;
mod launcher;
mod lengths;
mod method;
mod reader;
pub mod releases;
mod rules;
mod runner;

use super::launcher::Launcher;
use super::{Engine, EngineId, FlagSyntax, Rules};
use crate::engine::chat::PromptBuilder;
use crate::engine::interface::Connect;
use crate::engine::reader::Reader;

pub struct Vllm;

impl Engine for Vllm {
    fn id(&self) -> EngineId {
        releases::ID
    }

    fn reader(&self) -> &'static Reader {
        &reader::READER
    }

    fn flags(&self) -> &'static FlagSyntax {
        &flags::SYNTAX
    }

    fn rules(&self) -> Option<&'static dyn Rules> {
        Some(&rules::VllmRules)
    }

    fn launcher(&self) -> Option<&'static Launcher> {
        Some(&launcher::LAUNCHER)
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }

    fn prompt_builder(&self) -> Option<&'static dyn PromptBuilder> {
        Some(&chat::Builder::EXACT)
    }
}
