//! A GGUF's vocabulary and chat template, as the files that transformers would have.

use serde_json::{Map, Value, json};

use super::header::Metadata;

const UNKNOWN: u64 = 2;
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;
/// Padding, up to the embedding's size.
const UNUSED: u64 = 5;

/// llama.cpp ends a reply at these, whatever the file calls its end token.
const ENDINGS: [&str; 5] = [
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|endoftext|>",
    "<|end_of_text|>",
];

const GPT2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)";
const LLAMA3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN3_5: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// Values of `tokenizer.ggml.pre`, and the patterns by which byte-level BPE then splits a text.
const SPLITS: [(&[&str], &[&str]); 5] = [
    (&["gpt-2"], &[GPT2]),
    (&["smollm"], &[r"\p{N}", GPT2]),
    (&["llama-bpe", "llama3", "llama-v3"], &[LLAMA3]),
    (&["qwen2", "deepseek-r1-qwen"], &[QWEN2]),
    (&["qwen35"], &[QWEN3_5]),
];

/// Values of `tokenizer.ggml.pre` with which a text begins with BOS, unless the file says not.
const USUALLY_ADD_BOS: &str = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 \
    jina-v5-nano tekken chameleon";

/// A vocabulary as llama.cpp loads it, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct GgufVocabulary {
    pub kind: String,
    /// The ids that are put before and after a text.
    pub added_bos: Option<u64>,
    pub added_eos: Option<u64>,
    pub tokens: Vec<String>,
}

pub struct Tokenizer<'a> {
    metadata: &'a Metadata,
    pub tokens: Vec<&'a str>,
}

impl<'a> Tokenizer<'a> {
    pub fn of(metadata: &'a Metadata) -> Option<Self> {
        let tokens = metadata.get("tokenizer.ggml.tokens")?.as_array()?.iter();
        let tokens = tokens.map(Value::as_str).collect::<Option<_>>()?;
        Some(Self { metadata, tokens })
    }

    fn get(&self, key: &str) -> &'a Value {
        let value = self.metadata.get(&format!("tokenizer.ggml.{key}"));
        value.unwrap_or(&Value::Null)
    }

    /// The id and the text of a token such as `bos`.
    fn special(&self, name: &str) -> Option<(usize, &'a str)> {
        let id = usize::try_from(self.get(&format!("{name}_token_id")).as_u64()?).ok()?;
        Some((id, self.tokens.get(id)?))
    }

    /// The error says why a text cannot be encoded as llama.cpp would encode it.
    pub fn splits(&self) -> Result<&'static [&'static str], String> {
        let [model, pre] = ["model", "pre"].map(|key| self.get(key).as_str().unwrap_or("none"));
        let known = SPLITS
            .iter()
            .find(|(names, _)| model == "gpt2" && names.contains(&pre));
        let unknown =
            || format!("llama.cpp's tokenizer `{model:.40}` with `{pre:.40}` is not built in");
        known.map(|(_, patterns)| *patterns).ok_or_else(unknown)
    }

    pub fn vocabulary(&self) -> GgufVocabulary {
        let [added_bos, added_eos] = self.added_ids();
        let kind = match self.get("model").as_str().unwrap_or("none") {
            "gpt2" | "gemma4" | "hybriddna" | "whitespace" => "BPE",
            "llama" => "SentencePiece",
            other => other,
        };
        GgufVocabulary {
            kind: kind.to_owned(),
            added_bos,
            added_eos,
            tokens: self.tokens.iter().map(|own| (*own).to_owned()).collect(),
        }
    }

    /// Before a text, and after it.
    fn added_ids(&self) -> [Option<u64>; 2] {
        let [model, pre] = ["model", "pre"].map(|key| self.get(key).as_str().unwrap_or("none"));
        // Whether each is added, and its id, where the file does not say.
        let [bos, eos] = match model {
            "llama" => [(true, 1), (false, 2)],
            "bert" => [(true, 101), (false, u64::MAX)],
            "t5" => [(false, u64::MAX), (true, 1)],
            _ => [
                (USUALLY_ADD_BOS.split(' ').any(|own| own == pre), 11),
                (false, 11),
            ],
        };
        [("bos", bos), ("eos", eos)].map(|(name, (is_usual, usual_id))| {
            let is_added = self
                .get(&format!("add_{name}_token"))
                .as_bool()
                .unwrap_or(is_usual);
            let is_forced = name == "bos" && (model == "gemma4" || pre == "gemma4");
            let id = self.special(name).map_or(usual_id, |(id, _)| id as u64);
            (is_added || is_forced).then_some(id)
        })
    }

    pub fn stop_ids(&self) -> Vec<usize> {
        let named = ["eos", "eot", "eom"]
            .into_iter()
            .filter_map(|name| self.special(name));
        let all = self.tokens.iter().copied().enumerate();
        let by_text = all.filter(|(_, token)| ENDINGS.contains(token));
        named.chain(by_text).map(|(id, _)| id).collect()
    }

    /// `tokenizer.json`. Without `splits`, only its vocabulary is true.
    pub fn file(&self) -> Value {
        let kinds = self.get("token_type");
        let mut vocab = Map::new();
        let mut added = Vec::new();
        for (id, token) in self.tokens.iter().enumerate() {
            let kind = kinds[id].as_u64();
            if kind != Some(UNUSED) {
                vocab.insert((*token).to_owned(), id.into());
            }
            if let Some(kind @ (UNKNOWN | CONTROL | USER_DEFINED)) = kind {
                added.push(json!({
                    "id": id, "content": token, "special": kind != USER_DEFINED,
                    "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
                }));
            }
        }
        let splits = self.splits().unwrap_or_default();
        let is_llama3 = splits == [LLAMA3];
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        let split = |pattern| json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
        let steps = Vec::from_iter(splits.iter().map(split).chain([bytes.clone()]));
        let merges = self.get("merges").as_array().map_or(&[][..], Vec::as_slice);
        json!({
            "version": "1.0",
            "added_tokens": added,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "post_processor": self.start_of_a_text(),
            "decoder": bytes,
            "model": {"type": "BPE", "ignore_merges": is_llama3, "vocab": vocab, "merges": merges},
        })
    }

    fn start_of_a_text(&self) -> Option<Value> {
        let id = usize::try_from(self.added_ids()[0]?).ok()?;
        let token = *self.tokens.get(id)?;
        let single = json!([{"SpecialToken": {"id": token, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
        Some(json!({
            "type": "TemplateProcessing",
            "single": single,
            "pair": single,
            "special_tokens": {token: {"id": token, "ids": [id], "tokens": [token]}},
        }))
    }

    /// `tokenizer_config.json`.
    pub fn config(&self) -> Value {
        let text = |name| self.special(name).map(|(_, token)| token);
        json!({
            "bos_token": text("bos"),
            "eos_token": text("eos"),
            "chat_template": self.metadata.get("tokenizer.chat_template"),
        })
    }
}
