//! How much of each kind of input is read. `docs/limits.md` has the same table, with usual sizes.

use std::fmt;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const BYTES: &str = "bytes";

/// Below a model's folder, or below `pairs/`.
pub const FOLDER_ENTRIES: Limit = Limit::new(100_000, "files and folders");

// A model's small files.
pub const CONFIG_BYTES: Limit = Limit::new(64 * MIB, BYTES);
pub const TOKENIZER_BYTES: Limit = Limit::new(256 * MIB, BYTES);
pub const INDEX_BYTES: Limit = Limit::new(256 * MIB, BYTES);
pub const CARD_BYTES: Limit = Limit::new(16 * MIB, BYTES);
pub const JSON_VALUES: Limit = Limit::new(2_000_000, "JSON values");
pub const JSON_NESTING: Limit = Limit::new(64, "levels of nesting");
pub const YAML_NODES: Limit = Limit::new(250_000, "YAML values, with its aliases written out");
pub const YAML_NESTING: Limit = Limit::new(64, "levels of nesting");
pub const YAML_ALIASES: Limit = Limit::new(10_000, "YAML aliases");
pub const TOKENS: Limit = Limit::new(4_000_000, "tokens");
pub const TEMPLATE_BYTES: Limit = Limit::new(MIB, BYTES);
/// A step is an instruction, or 64 bytes made. Real templates take a few hundred for each message.
pub const TEMPLATE_STEPS: Limit = Limit::new(5_000_000, "steps of work");

// The numbers in a config.
/// No real size or count is near this, and below it the product of two cannot overflow.
pub const LARGEST_COUNT: usize = 1 << 26;
pub const LAYERS: Limit = Limit::new(4096, "layers");
pub const EXPERTS: Limit = Limit::new(500_000, "experts in all");
pub const PATTERNS: Limit = Limit::new(10_000, "regular expressions");
pub const PACKINGS: Limit = Limit::new(64, "ways to store a weight");

// Weights.
pub const SHARDS: Limit = Limit::new(10_000, "weight files");
pub const TENSORS: Limit = Limit::new(2_000_000, "tensors");
/// The format's own limit.
pub const HEADER_BYTES: Limit = Limit::new(100_000_000, "bytes of header");
pub const ALL_HEADER_BYTES: Limit = Limit::new(256 * MIB, "of headers");
/// A pickle's memo can repeat a name for two bytes, and each use is compared or copied.
pub const NAME_BYTES: Limit = Limit::new(1024, "bytes in one name");
pub const AXES: Limit = Limit::new(16, "axes in a tensor");
pub const TENSOR_VALUES: Limit = Limit::new(1 << 40, "values in a tensor");
pub const GGUF_ENTRIES: Limit = Limit::new(100_000, "keys and tensors");
/// A vocabulary has about four for each token.
pub const GGUF_VALUES: Limit = Limit::new(4_000_000, "values in its lists");
pub const ZIP_ENTRIES: Limit = Limit::new(100_000, "zip entries");
pub const ZIP_DIRECTORY_BYTES: Limit = Limit::new(16 * MIB, "of zip directory");
/// Each costs a request.
pub const ZIP_HEADERS: Limit = Limit::new(4096, "entries that are not laid out as torch does it");
/// Enough for about 100,000 tensors.
pub const PICKLE_BYTES: Limit = Limit::new(16 * MIB, "of pickle");
pub const PICKLE_TENSORS: Limit = Limit::new(200_000, "tensors");
pub const PICKLE_OPCODES: Limit = Limit::new(4_000_000, "pickle opcodes");
/// Python hands a container its items a thousand at a time.
pub const PICKLE_STACK: Limit = Limit::new(65_536, "values on its stack");
pub const PICKLE_MEMO: Limit = Limit::new(1_000_000, "values in its memo");
pub const PICKLE_NESTING: Limit = Limit::new(64, "levels of nesting");

// The user's own files.
pub const PAIR_FILE_BYTES: Limit = Limit::new(64 * KIB, BYTES);
pub const SCANNED_FILES: Limit = Limit::new(2_000_000, "files");
pub const MACRO_NESTING: Limit = Limit::new(32, "macros, one inside another");
pub const DEPLOYMENT_FILE_BYTES: Limit = Limit::new(16 * MIB, BYTES);
pub const LAUNCH_LINE_BYTES: Limit = Limit::new(64 * KIB, BYTES);
pub const LAUNCH_VARIABLE_BYTES: Limit = Limit::new(256 * KIB, "of variables, once written out");
pub const LAUNCH_NESTING: Limit = Limit::new(3, "shells, one inside another");
pub const CONTAINERS: Limit = Limit::new(10_000, "containers in one document");
pub const SUBSTITUTED_BYTES: Limit = Limit::new(
    256 * MIB,
    "of variables and mounted files, once written out",
);
pub const DEFAULT_NESTING: Limit = Limit::new(32, "defaults, one inside another");
pub const EXTENDS_NESTING: Limit = Limit::new(32, "services that extend one another");
pub const COMPOSE_FILES: Limit = Limit::new(256, "Compose files that are included or extended");
pub const LAUNCH_WAYS: Limit = Limit::new(256, "ways through its branches");
/// A step is a command, or 64 bytes of text or variables that are read, written out or copied.
pub const LAUNCH_STEPS: Limit = Limit::new(200_000, "steps");
/// Also of a Dockerfile or a systemd unit.
pub const SCRIPT_BYTES: Limit = Limit::new(MIB, BYTES);
pub const SCRIPT_STEPS: Limit = Limit::new(1_000_000, "steps");
pub const SCRIPT_NESTING: Limit = Limit::new(8, "scripts, one inside another");
pub const SCRIPT_SERVERS: Limit = Limit::new(256, "servers");
pub const DOCKERFILE_INSTRUCTIONS: Limit = Limit::new(1000, "instructions");
pub const UNIT_SETTINGS: Limit = Limit::new(1000, "settings");
pub const PROMPT_FILE_BYTES: Limit = Limit::new(1024 * MIB, BYTES);
pub const PROMPTS: Limit = Limit::new(1_000_000, "prompts");
pub const PROMPT_BYTES: Limit = Limit::new(16 * MIB, BYTES);
pub const RECORD_BYTES: Limit = Limit::new(64 * MIB, BYTES);
pub const TAR_HEADER_BYTES: Limit = Limit::new(64 * KIB, "of headers before one file");

// The settings of a run.
pub const MOST_STEPS: usize = 64;
pub const MOST_TOPK: usize = 64;
/// SGLang's kernels give each node one GPU thread of a block.
pub const MOST_DRAFT_TOKENS: usize = 1024;
pub const MOST_NEW_TOKENS: usize = 1 << 20;
pub const MOST_PROMPT_TOKENS: usize = 1 << 24;
pub const MOST_BATCH_SIZE: usize = 1 << 12;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub most: usize,
    /// What is counted. After a number of bytes it begins with `of`.
    things: &'static str,
}

impl Limit {
    const fn new(most: usize, things: &'static str) -> Self {
        Self { most, things }
    }

    pub fn allows(self, count: impl TryInto<usize>) -> bool {
        count.try_into().is_ok_and(|count| count <= self.most)
    }

    pub fn check(self, count: impl TryInto<usize>) -> Result<(), String> {
        if self.allows(count) {
            Ok(())
        } else {
            Err(self.refusal())
        }
    }

    /// A cause, to follow the name of what is refused.
    pub fn refusal(self) -> String {
        format!("it is over the limit of {self}")
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { most, things } = *self;
        let size = match most {
            MIB.. => format!("{} MiB", most / MIB),
            _ => format!("{} KiB", most / KIB),
        };
        match things {
            BYTES => f.write_str(&size),
            _ if things.starts_with("of ") => write!(f, "{size} {things}"),
            _ => write!(f, "{most} {things}"),
        }
    }
}
