//! What a model's file is for, by its name.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::file_names::{CARD, GENERATION_CONFIG, MASK_EMBEDDING, TOKENIZERS};
use super::quantisation::{MODELSLIM_FILE, SIDE_FILES};
use super::template;

const TOKENIZER_SETTINGS: [&str; 3] = [
    template::CONFIG,
    template::SPECIAL_TOKENS,
    template::ADDED_TOKENS,
];

/// Files and folders that neither engine opens. A folder's name ends in `/`. A record covers all else.
static UNREAD: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        // Version control, caches, and what editors and systems leave behind.
        r"\..*|__pycache__/|__MACOSX/|@eaDir/|lost\+found/|thumbs\.db|desktop\.ini|icon\r|#.*#|.*~",
        r".*[.:](bak|orig|rej|swp|tmp|lock|incomplete|pyc|zone\.identifier)",
        // What is there for people.
        r".*\.(md|rst|pdf|html|ipynb|cff|bib|png|jpe?g|gif|svg|webp|bmp|ico|mp4|mov|webm)",
        r"(licen[cs]e|notice|copying|readme|notes?|todo|changelog|authors)([-_][\w-]*)?(\.txt)?",
        // What trainers save beside the weights.
        r"(checkpoint|epoch|global_step)[-_]?\d[^.]*/|(runs|logs|wandb|tensorboard)/|.*\.log|nohup\.out",
        r"(optimizer|scheduler|scaler|rng_state|random_states|training_(args|state))(_\d+)?\.(bin|pt|pth|pkl)",
        r"(trainer_state|trainer_log|(all|train|eval)_results)\.jsonl?|events\.out\.tfevents\..*",
        r".*\.(sh|bash|slurm|sbatch)",
        // The formats of other runtimes.
        r"(onnx|openvino|coreml|metal|original)/|.*\.mlpackage/",
        r".*\.(onnx|onnx_data|gguf|h5|msgpack|ot|tflite|mlmodel)",
    ];
    Regex::new(&format!("(?is)^({})$", names.join("|"))).expect("the patterns are constants")
});

/// Training and evaluation data, which may be customers' traffic.
static DATA_SET: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r".*\.(jsonl|ndjson|parquet|arrow|feather|csv|tsv|tfrecords?|sqlite3?)(\.(gz|zst|bz2|xz))?",
        r"(.*[-_])?(train|training|eval|test|val|valid|validation)([-_]?(data|set))?\.(json|txt)",
        r"(.*[-_])?(dataset|conversations|traffic|requests|sharegpt.*)\.(json|txt)",
        r"(.*[-_])?datasets?/|(train|training|eval)[-_]?data/",
    ];
    Regex::new(&format!("(?is)^({})$", names.join("|"))).expect("the patterns are constants")
});
/// Some tokenizers and kernels keep their tables in a data set's format.
const IN_A_TABLES_NAME: [&str; 5] = ["tokenizer", "vocab", "merges", "tuned", "config"];

/// What a model's file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Weights,
    Config,
    Tokenizer,
    ChatTemplate,
    Code,
    Other,
    Card,
}

impl Role {
    pub fn of(name: &str) -> Self {
        match (name, name.rsplit('.').next().unwrap_or_default()) {
            (CARD, _) => Self::Card,
            (template::PROCESSOR, _) | (_, "jinja") => Self::ChatTemplate,
            _ if TOKENIZERS.contains(&name) || TOKENIZER_SETTINGS.contains(&name) => {
                Self::Tokenizer
            }
            ("merges.txt" | "vocab.txt", _) => Self::Tokenizer,
            (_, "model" | "tiktoken") => Self::Tokenizer,
            (_, "py") => Self::Code,
            (
                _,
                "safetensors" | "bin" | "pt" | "pth" | "ckpt" | "npy" | "npz" | "tensors" | "gguf",
            ) => Self::Weights,
            _ if name.ends_with(".index.json") => Self::Weights,
            (_, "json" | "yaml" | "yml") => Self::Config,
            _ => Self::Other,
        }
    }

    /// Whether no engine opens this file of a model, or this folder, whose name then ends in `/`.
    pub fn is_unread(name: &str) -> bool {
        let last = name.split_inclusive('/').next_back().unwrap_or(name);
        let is_a_table = IN_A_TABLES_NAME.iter().any(|word| last.contains(word));
        name != CARD && (UNREAD.is_match(last) || (DATA_SET.is_match(last) && !is_a_table))
    }

    /// Whether an engine reads it beside a model's config, weights and tokenizer.
    pub fn is_a_companion(name: &str) -> bool {
        [GENERATION_CONFIG, MASK_EMBEDDING, MODELSLIM_FILE].contains(&name)
            || name.ends_with("processor_config.json")
            || SIDE_FILES.iter().any(|(file, _)| *file == name)
    }

    /// Whether it is a list of tokens, by the hundred thousand.
    pub fn is_vocabulary(name: &str) -> bool {
        Self::of(name) == Self::Tokenizer && !TOKENIZER_SETTINGS.contains(&name)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ChatTemplate => f.write_str("chat template"),
            Self::Other => f.write_str("other file"),
            other => other.serialize(f),
        }
    }
}
