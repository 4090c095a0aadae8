//! SGLang.

mod effective;
pub mod flags;
mod launcher;
pub mod releases;

pub use effective::*;

use super::{Effective, Engine, EngineId, FlagSyntax, Models, Release, Rules, Tables};
use crate::engine::launcher::Launcher;

pub struct Sglang;

impl Engine for Sglang {
    fn id(&self) -> EngineId {
        releases::ID
    }

    fn flags(&self) -> &'static FlagSyntax {
        &flags::SYNTAX
    }

    fn rules(&self) -> Option<&'static dyn Rules> {
        Some(&Self)
    }

    fn launcher(&self) -> Option<&'static Launcher> {
        Some(&launcher::LAUNCHER)
    }
}

impl Rules for Sglang {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }
}
