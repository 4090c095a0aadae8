//! SGLang.

mod chat;
mod client;
mod effective;
pub mod flags;
mod launcher;
pub mod releases;
mod rules;
mod skip_list;

use super::launcher::Launcher;
use super::{Engine, EngineId, FlagSyntax, Rules};
use crate::engine::chat::PromptBuilder;
use crate::engine::live::{Client, ModelCard};

pub struct Sglang;

impl Engine for Sglang {
    fn id(&self) -> EngineId {
        releases::ID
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

    fn client(&self, card: &ModelCard) -> Option<Box<dyn Client>> {
        client::of(card)
    }

    fn prompt_builder(&self) -> Option<&'static dyn PromptBuilder> {
        Some(&chat::Builder)
    }
}
