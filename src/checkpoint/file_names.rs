//! What the files of a model are called.

pub const CONFIG: &str = "config.json";
pub const CARD: &str = "README.md";
pub const TOKENIZER: &str = "tokenizer.json";
/// A tokenizer in any of these formats is one that an engine can use, though only the first is read.
pub const TOKENIZERS: [&str; 5] = [
    TOKENIZER,
    "tokenizer.model",
    "tiktoken.model",
    "tekken.json",
    "vocab.json",
];
/// The trained vector that a DFlash draft puts in its masked slots.
pub const MASK_EMBEDDING: &str = "mask_embedding.pt";
pub const GENERATION_CONFIG: &str = "generation_config.json";
pub const SAFETENSORS_INDEX: &str = "model.safetensors.index.json";
pub const TORCH_INDEX: &str = "pytorch_model.bin.index.json";

pub fn is_index(name: &str) -> bool {
    [SAFETENSORS_INDEX, TORCH_INDEX].contains(&name)
}

/// How many shards there are, by the name of one.
pub fn promised_shards(file: &str) -> Option<usize> {
    let (_, rest) = file.rsplit_once("-of-")?;
    rest.split_once('.')?.0.parse().ok()
}
