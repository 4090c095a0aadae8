//! The part of an engine that loads GGUF files and no others. Its rules need no side's layout.

use super::case::FlagCase;
use super::models::Models;
use super::release::Release;
use crate::checkpoint::Gguf;
use crate::pair::{Method, Pair};

pub trait GgufRules: Sync {
    fn check(&self, case: &mut FlagCase, ggufs: Ggufs);

    /// Those of its rules that hold for a pair which names no engine.
    fn check_unnamed(&self, case: &mut FlagCase, ggufs: Ggufs);

    /// Whether it looks for the draft's file among those of a repository that it is given.
    fn may_find_a_draft(&self, release: &Release) -> bool;

    fn draft_among(&self, release: &Release, files: &GgufFiles) -> Option<(String, Method)>;
}

#[derive(Clone, Copy)]
pub struct Ggufs<'a> {
    pub pair: &'a Pair,
    pub target: &'a Gguf,
    /// The target again, if the pair names no draft.
    pub draft: &'a Gguf,
    /// Absent unless both architectures are read.
    pub models: Option<Models<'a>>,
}

/// Those of one repository.
pub struct GgufFiles {
    pub all: Vec<String>,
    /// The one that its name, with `quantisation`, stands for.
    pub model: Option<String>,
    pub quantisation: Option<String>,
}
