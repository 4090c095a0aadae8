//! What an engine's folder provides.

use super::chat::PromptBuilder;
use super::flag_syntax::FlagSyntax;
use super::id::EngineId;
use super::launcher::Launcher;
use super::live::{Client, ModelCard};
use super::rules::Rules;

/// A serving engine. It hands out a part for each job, and none for a job that we cannot do for it.
pub trait Engine: Sync {
    fn id(&self) -> EngineId;

    fn flags(&self) -> &'static FlagSyntax {
        FlagSyntax::unknown()
    }

    /// What the audit knows of its releases.
    fn rules(&self) -> Option<&'static dyn Rules> {
        None
    }

    /// How its launch lines are read and written.
    fn launcher(&self) -> Option<&'static Launcher> {
        None
    }

    /// A client for a running server, if the first model that it lists is one of this engine's.
    fn client(&self, card: &ModelCard) -> Option<Box<dyn Client>>;

    /// How it makes a prompt of a chat request.
    fn prompt_builder(&self) -> Option<&'static dyn PromptBuilder> {
        None
    }
}
