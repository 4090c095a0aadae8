//! The tokenizer classes of transformers 5 that keep only the vocabulary of tokenizer.json, and
//! normalise and split text by their own rules.

use std::mem::discriminant;

use serde_json::{Value, json};
use tokenizers::{ModelWrapper, NormalizerWrapper, PreTokenizerWrapper, Tokenizer};

use crate::checkpoint::{Chat, Checkpoint};

/// The starts of model types for which transformers loads the file as it is, whatever class it names.
const AS_SAVED: [&str; 16] = [
    "ernie4_5",
    "glm",
    "granite",
    "hyperclovax",
    "internlm",
    "iquestcoder",
    "jamba",
    "kimi_",
    "mimo_v2_flash",
    "minicpm3",
    "minimax_m2",
    "ministral",
    "mistral",
    "mixtral",
    "olmo",
    "phi3",
];

/// For which models these classes are used.
#[derive(Clone, Copy, PartialEq)]
pub enum Classes {
    /// As in transformers 4.
    Never,
    /// As in transformers 5, which loads the files of some model types as they are.
    ByModelType,
    /// Whenever the config names one.
    Always,
}

#[derive(Clone, Copy)]
pub enum Class {
    Llama,
    Gemma,
    Gpt2,
    Qwen2,
    Qwen3_5,
}

impl Class {
    pub fn of(target: &Checkpoint, classes: Classes) -> Option<Self> {
        if classes == Classes::Never {
            return None;
        }
        let in_config = |key| target.config.as_ref().and_then(|config| config.text(key));
        let model_type = in_config("model_type").unwrap_or_default();
        let declared = target.chat.setting("tokenizer_class").as_str();
        let declared = declared.or(in_config("tokenizer_class"));
        let is_as_saved = AS_SAVED.iter().any(|start| model_type.starts_with(start))
            || ["nemotron", "phimoe"].contains(&model_type);
        let class = match declared.map(|name| name.trim_end_matches("Fast")) {
            _ if is_as_saved && classes == Classes::ByModelType => return None,
            _ if model_type.starts_with("qwen3_5") => Self::Qwen3_5,
            _ if model_type == "qwen2" => Self::Qwen2,
            Some("LlamaTokenizer") => Self::Llama,
            Some("GemmaTokenizer") => Self::Gemma,
            Some("GPT2Tokenizer") => Self::Gpt2,
            Some("Qwen2Tokenizer") => Self::Qwen2,
            Some("Qwen3_5Tokenizer") => Self::Qwen3_5,
            None if model_type.starts_with("qwen") => Self::Qwen2,
            _ => return None,
        };
        // A file of the other kind is not this class's, and is taken as it is.
        let file = &target.vocabulary.as_ref()?.document.text;
        let wants_bytes = !matches!(class, Self::Llama | Self::Gemma);
        (file.contains("\"ByteLevel\"") == wants_bytes).then_some(class)
    }

    /// For the names that the config leaves out.
    pub fn default_tokens(&self) -> &'static [(&'static str, &'static str)] {
        const END: &str = "<|endoftext|>";
        match self {
            Self::Llama => &[
                ("bos_token", "<s>"),
                ("eos_token", "</s>"),
                ("unk_token", "<unk>"),
            ],
            Self::Gemma => &[
                ("bos_token", "<bos>"),
                ("eos_token", "<eos>"),
                ("unk_token", "<unk>"),
                ("pad_token", "<pad>"),
                ("mask_token", "<mask>"),
            ],
            Self::Gpt2 => &[("bos_token", END), ("eos_token", END), ("unk_token", END)],
            Self::Qwen2 | Self::Qwen3_5 => {
                &[("eos_token", END), ("unk_token", END), ("pad_token", END)]
            }
        }
    }

    /// Keeps the file's rules where they are of another kind than the class's, and says whether it did.
    pub fn rebuild(self, tokenizer: &mut Tokenizer, chat: &Chat) -> tokenizers::Result<bool> {
        let byte_fallback = matches!(self, Self::Llama | Self::Gemma);
        if let ModelWrapper::BPE(saved) = tokenizer.get_model()
            && (saved.ignore_merges || saved.byte_fallback != byte_fallback)
        {
            let mut model = saved.clone();
            (model.ignore_merges, model.byte_fallback) = (false, byte_fallback);
            tokenizer.with_model(model);
        }
        let [_, splitter] = self.rules(chat);
        let own: PreTokenizerWrapper = serde_json::from_str(&splitter.to_string())?;
        let saved = tokenizer.get_pre_tokenizer();
        let is_other_kind = saved.is_some_and(|saved| discriminant(saved) != discriminant(&own));
        if !is_other_kind {
            self.impose(tokenizer, chat)?;
        }
        Ok(is_other_kind)
    }

    pub fn impose(self, tokenizer: &mut Tokenizer, chat: &Chat) -> tokenizers::Result<()> {
        let [normalizer, splitter] = self.rules(chat).map(|rule| rule.to_string());
        let splitter: PreTokenizerWrapper = serde_json::from_str(&splitter)?;
        let normalizer: Option<NormalizerWrapper> = serde_json::from_str(&normalizer)?;
        tokenizer.with_pre_tokenizer(Some(splitter));
        tokenizer.with_normalizer(normalizer).map(drop)
    }

    /// The normaliser and the pre-tokenizer, as tokenizer.json would have them.
    fn rules(self, chat: &Chat) -> [Value; 2] {
        let prefix_space = chat.setting("add_prefix_space").as_bool();
        let bytes = |use_regex: bool| {
            json!({"type": "ByteLevel", "add_prefix_space": prefix_space == Some(true),
                   "trim_offsets": true, "use_regex": use_regex})
        };
        let split = |pattern: Value, behavior: &str| {
            json!({"type": "Split", "pattern": pattern,
                   "behavior": behavior, "invert": false})
        };
        let qwen = |letters: &str| {
            let words = format!(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?[{letters}]+");
            let rest = format!(r"\p{{N}}| ?[^\s{letters}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+");
            let split = split(json!({"Regex": format!("{words}|{rest}")}), "Isolated");
            [
                json!({"type": "NFC"}),
                json!({"type": "Sequence", "pretokenizers": [split, bytes(false)]}),
            ]
        };
        match self {
            Self::Llama => {
                let scheme = match (prefix_space, chat.setting("legacy").as_bool()) {
                    (Some(false), _) => "never",
                    (_, Some(true)) => "always",
                    _ => "first",
                };
                let spaces = json!({"type": "Metaspace", "replacement": "▁",
                                    "prepend_scheme": scheme, "split": false});
                [Value::Null, spaces]
            }
            Self::Gemma => [
                json!({"type": "Replace", "pattern": {"String": " "}, "content": "▁"}),
                split(json!({"String": " "}), "MergedWithPrevious"),
            ],
            Self::Gpt2 => [Value::Null, bytes(true)],
            Self::Qwen2 => qwen(r"\p{L}"),
            Self::Qwen3_5 => qwen(r"\p{L}\p{M}"),
        }
    }
}
