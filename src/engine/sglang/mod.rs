//! SGLang.

mod chat;
mod client;
mod effective;
pub mod flags;
mod launcher;
mod reader;
pub mod releases;
mod rules;

use super::launcher::Launcher;
use super::{Engine, EngineId, FlagSyntax, Rules};
use crate::engine::chat::PromptBuilder;
use crate::engine::interface::Connect;
use crate::engine::reader::Reader;

pub struct Sglang;

impl Engine for Sglang {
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
        Some(&rules::SglangRules)
    }

    fn launcher(&self) -> Option<&'static Launcher> {
        Some(&launcher::LAUNCHER)
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }

    fn prompt_builder(&self) -> Option<&'static dyn PromptBuilder> {
        Some(&chat::Builder)
    }
}
