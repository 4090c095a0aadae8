//! SGLang.

mod effective;
pub mod flags;
mod launcher;
pub mod releases;
mod rules;
mod skip_list;

use super::launcher::Launcher;
use super::{Engine, EngineId, FlagSyntax, Rules};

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
}
