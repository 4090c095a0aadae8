//! llama.cpp, as `llama-server` starts it.

mod client;
mod draft_files;
mod effective;
mod flags;
mod launcher;
mod presets;
mod reader;
mod releases;
mod rules;
mod types;
mod words;

use super::flag_syntax::FlagSyntax;
use super::flags::Flags;
use super::id::EngineId;
use super::interface::{Connect, Engine};
use super::launcher::{Launcher, Misplaced};
use super::presets::Presets;
use super::reader::Reader;
use super::rules::Rules;

pub struct LlamaCpp;

impl Engine for LlamaCpp {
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
        Some(&rules::LlamaCppRules)
    }

    fn launcher(&self) -> Option<&'static Launcher> {
        Some(&launcher::LAUNCHER)
    }

    fn flag_of_variable(&self, name: &str) -> Option<&'static str> {
        let mut settings = flags::OF_THE_PAIR.into_iter();
        Some(settings.find(|own| own.variables.contains(&name))?.flags[0])
    }

    fn refused_word(&self, flags: &Flags) -> Misplaced {
        words::refused(flags)
    }

    fn presets(&self) -> Option<&'static Presets> {
        Some(&presets::ROUTER)
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }
}
