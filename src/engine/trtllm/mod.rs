//! TensorRT-LLM's PyTorch backend, as `trtllm-serve` starts it.

mod client;
mod effective;
mod flags;
mod launcher;
mod options_file;
mod reader;
mod releases;
mod rules;

use super::flag_syntax::FlagSyntax;
use super::id::EngineId;
use super::interface::{Connect, Engine};
use super::launcher::{Launcher, OptionsFile};
use super::reader::Reader;
use super::rules::Rules;

pub struct TensorRtLlm;

impl Engine for TensorRtLlm {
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
        Some(&rules::TensorRtLlmRules)
    }

    fn launcher(&self) -> Option<&'static Launcher> {
        Some(&launcher::LAUNCHER)
    }

    fn options_file(&self) -> Option<&'static OptionsFile> {
        Some(&options_file::OPTIONS_FILE)
    }

    fn unread_commands(&self) -> &'static [&'static str] {
        &[reader::DYNAMO]
    }

    fn client(&self) -> Option<Connect> {
        Some(client::of)
    }
}
