//! What an engine's folder provides.

use super::chat::PromptBuilder;
use super::flag_syntax::FlagSyntax;
use super::flags::Flags;
use super::id::EngineId;
use super::launcher::{Launcher, Misplaced, OptionsFile};
use super::live::{Client, ModelCard};
use super::presets::Presets;
use super::reader::Reader;
use super::rules::Rules;

/// Gives a client, if the first model that a server lists is one of this engine's.
pub type Connect = fn(&ModelCard) -> Option<Box<dyn Client>>;

/// A serving engine. It hands out a part for each job, and none for a job that we cannot do for it.
pub trait Engine: Sync {
    fn id(&self) -> EngineId;

    /// How its servers are recognised in deployment files, and what their flags say.
    fn reader(&self) -> &'static Reader;

    fn flags(&self) -> &'static FlagSyntax {
        FlagSyntax::unknown()
    }

    /// What the audit knows of its releases.
    fn rules(&self) -> Option<&'static dyn Rules> {
        None
    }

    /// How its launch lines are turned into pairs, and written from them.
    fn launcher(&self) -> Option<&'static Launcher> {
        None
    }

    /// For an engine that takes some of its settings only from a file.
    fn options_file(&self) -> Option<&'static OptionsFile> {
        None
    }

    /// The flag that a variable stands for, if that names a part of the pair.
    fn flag_of_variable(&self, _name: &str) -> Option<&'static str> {
        None
    }

    /// A word of a command with which no release starts, and why.
    fn refused_word(&self, _flags: &Flags) -> Misplaced {
        None
    }

    fn presets(&self) -> Option<&'static Presets> {
        None
    }

    /// Those of its reader's commands that belong to another project, whose source was not read.
    fn unread_commands(&self) -> &'static [&'static str] {
        &[]
    }

    /// How a running server of it is asked.
    fn client(&self) -> Option<Connect> {
        None
    }

    /// How it makes a prompt of a chat request.
    fn prompt_builder(&self) -> Option<&'static dyn PromptBuilder> {
        None
    }
}
