//! vLLM.

mod effective;
pub mod flags;
mod launcher;
mod lengths;
pub mod releases;

pub use effective::*;
pub use lengths::{
    ShortLimit, draft_limit, position_limit, served_length, short_limit, typed_limit,
};

use super::{Effective, Engine, EngineId, FlagSyntax, Models, Release, Rules, Tables};
use crate::engine::launcher::Launcher;

pub struct Vllm;

impl Engine for Vllm {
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

impl Rules for Vllm {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }
}
