//! SGLang.

mod effective;
pub mod flags;
pub mod releases;

pub use effective::*;

use super::{Effective, Engine, EngineId, FlagSyntax, Models, Release, Rules, Tables};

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
}

impl Rules for Sglang {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }
}
