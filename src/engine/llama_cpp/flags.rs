//! llama-server's settings. Each has flags, and variables that a flag overrides.

use std::sync::LazyLock;

use crate::deploy::Text;
use crate::engine::flag_syntax::FlagSyntax;
use crate::engine::{Flags, generated};

/// With the names of every build, the newest first.
#[derive(Clone, Copy)]
pub struct Setting {
    pub flags: &'static [&'static str],
    pub variables: &'static [&'static str],
}

const fn setting(flags: &'static [&'static str], variables: &'static [&'static str]) -> Setting {
    Setting { flags, variables }
}

pub const MODEL: Setting = setting(&["--model", "-m"], &["LLAMA_ARG_MODEL"]);
pub const URL: Setting = setting(&["--model-url", "-mu"], &["LLAMA_ARG_MODEL_URL"]);
pub const REPOSITORY: Setting = setting(&["--hf-repo", "-hf", "-hfr"], &["LLAMA_ARG_HF_REPO"]);
pub const FILE: Setting = setting(&["--hf-file", "-hff"], &["LLAMA_ARG_HF_FILE"]);
pub const DRAFT: Setting = setting(
    &["--model-draft", "-md", "--spec-draft-model"],
    &["LLAMA_ARG_SPEC_DRAFT_MODEL", "LLAMA_ARG_MODEL_DRAFT"],
);
pub const DRAFT_REPOSITORY: Setting = setting(
    &["--hf-repo-draft", "-hfd", "-hfrd", "--spec-draft-hf"],
    &["LLAMA_ARG_SPEC_DRAFT_HF_REPO", "LLAMA_ARG_HFD_REPO"],
);
pub const TYPE: Setting = setting(&["--spec-type"], &["LLAMA_ARG_SPEC_TYPE"]);
pub const LENGTH: Setting = setting(
    &["--spec-draft-n-max", "--draft-max", "--draft-n", "--draft"],
    &["LLAMA_ARG_SPEC_DRAFT_N_MAX", "LLAMA_ARG_DRAFT_MAX"],
);
pub const LEAST_LENGTH: Setting = setting(
    &["--spec-draft-n-min", "--draft-min", "--draft-n-min"],
    &["LLAMA_ARG_SPEC_DRAFT_N_MIN", "LLAMA_ARG_DRAFT_MIN"],
);
pub const LEAST_PROBABILITY: Setting = setting(
    &["--draft-p-min", "--spec-draft-p-min"],
    &["LLAMA_ARG_SPEC_DRAFT_P_MIN", "LLAMA_ARG_DRAFT_P_MIN"],
);
pub const CONTEXT: Setting = setting(&["--ctx-size", "-c"], &["LLAMA_ARG_CTX_SIZE"]);
pub const BATCH: Setting = setting(&["--batch-size", "-b"], &["LLAMA_ARG_BATCH"]);
pub const FLASH_ATTENTION: Setting = setting(&["--flash-attn", "-fa"], &["LLAMA_ARG_FLASH_ATTN"]);
/// The target's and the draft's, each with whether it is that of the values.
#[rustfmt::skip]
pub const CACHE_TYPES: [(Setting, bool); 4] = [
    (setting(&["--cache-type-k", "-ctk"], &["LLAMA_ARG_CACHE_TYPE_K"]), false),
    (setting(&["--cache-type-v", "-ctv"], &["LLAMA_ARG_CACHE_TYPE_V"]), true),
    (setting(&["--cache-type-k-draft", "-ctkd", "--spec-draft-type-k"], &[]), false),
    (setting(&["--cache-type-v-draft", "-ctvd", "--spec-draft-type-v"], &[]), true),
];
pub const PROJECTOR: Setting = setting(
    &["--mmproj", "-mm", "--mmproj-url", "-mmu"],
    &["LLAMA_ARG_MMPROJ", "LLAMA_ARG_MMPROJ_URL"],
);
pub const TEMPLATE: Setting = setting(
    &["--chat-template", "--chat-template-file"],
    &["LLAMA_ARG_CHAT_TEMPLATE", "LLAMA_ARG_CHAT_TEMPLATE_FILE"],
);
pub const SIMULATED: Setting = setting(
    &["--spec-synth-len", "--spec-synth-rates"],
    &["LLAMA_ARG_SPEC_SYNTH_LEN", "LLAMA_ARG_SPEC_SYNTH_RATES"],
);
pub const PRESETS: Setting = setting(&["--models-preset"], &["LLAMA_ARG_MODELS_PRESET"]);
pub const MODELS_FOLDER: Setting = setting(&["--models-dir"], &["LLAMA_ARG_MODELS_DIR"]);

pub const OF_THE_PAIR: [Setting; 8] = [
    MODEL,
    URL,
    REPOSITORY,
    FILE,
    DRAFT,
    DRAFT_REPOSITORY,
    TYPE,
    LENGTH,
];

/// The values that it takes for false.
pub const OFF: [&str; 4] = ["off", "disabled", "false", "0"];

pub static SYNTAX: FlagSyntax = FlagSyntax {
    spellings: &[],
    known: LazyLock::new(|| generated::flags(include_str!("flags.tsv"))),
    is_exact: true,
    opposites: &[],
    joined: &[],
    successors: &[
        ("--draft-max", "--spec-draft-n-max"),
        ("--draft-n", "--spec-draft-n-max"),
        ("--draft", "--spec-draft-n-max"),
        ("--draft-min", "--spec-draft-n-min"),
        ("--draft-n-min", "--spec-draft-n-min"),
        ("--spec-draft-n-max", "--draft-max"),
        ("--spec-draft-n-min", "--draft-min"),
        ("--spec-draft-p-min", "--draft-p-min"),
        ("--spec-draft-model", "--model-draft"),
        ("--spec-draft-hf", "--hf-repo-draft"),
    ],
    draft_prefix: Some("--spec"),
};

impl Setting {
    /// Absent if it is empty.
    pub fn value(self, flags: &Flags) -> Option<&Text> {
        let mut set = self.variables.iter().filter_map(|own| flags.env.get(*own));
        let given = flags.word_of(self.flags).or(set.next());
        given.filter(|text| !text.is_empty())
    }

    pub fn number<T: std::str::FromStr>(self, flags: &Flags) -> Option<T> {
        self.value(flags)?.parse().ok()
    }

    /// The flag or the variable that gives it.
    pub fn name_in(self, flags: &Flags) -> Option<&'static str> {
        let flag = self.flags.iter().find(|own| flags.has(own));
        let mut variables = self.variables.iter();
        let variable = variables.find(|own| flags.variable(own).is_some());
        flag.or(variable).copied()
    }
}
