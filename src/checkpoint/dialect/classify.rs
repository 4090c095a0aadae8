//! What kind of model a set of tensors is. Names of repositories and classes play no part: the
//! EAGLE authors' heads call themselves `LlamaForCausalLM`.

use super::mtp;
use crate::checkpoint::{Assistant, Mtp, Names, Section, Tensors};

/// What families call their embedding, the usual name first.
const EMBEDDINGS: [&str; 5] = [
    "embed_tokens.weight",
    "tok_embeddings.weight",
    "word_embeddings.weight",
    "embeddings.weight",
    "embed.weight",
];
const ROOTS: [&str; 7] = [
    "model.language_model.",
    "language_model.model.",
    "language_model.backbone.",
    "model.llm.",
    "model.",
    "backbone.",
    "",
];
/// A part of a tensor's name that only one method has, among those that we do not audit.
const FOREIGN_MARKS: &[(&str, &str)] = &[
    ("medusa_head", "a Medusa head"),
    ("parallel_draft_heads", "an EAGLE head with Medusa's heads"),
];

#[derive(Clone, Debug)]
pub enum Class {
    Language,
    Eagle,
    Eagle3,
    Dflash,
    Mtp(Mtp),
    Assistant,
    Compiled,
    Foreign(&'static str),
    Unknown,
}

pub fn names(tensors: Option<&Tensors>) -> Names {
    let all = || tensors.iter().flat_map(|tensors| tensors.by_name.keys());
    let starts = |prefix: &str| all().any(|name| name.starts_with(prefix));
    let root = ROOTS
        .into_iter()
        .find(|root| starts(root))
        .unwrap_or("model.");
    let embedding = EMBEDDINGS
        .into_iter()
        .find(|name| starts(&format!("{root}{name}")));
    Names {
        root: root.to_owned(),
        embedding: embedding.unwrap_or(EMBEDDINGS[0]),
        final_norm: if starts(&format!("{root}norm_f.")) {
            "norm_f"
        } else {
            "norm"
        },
        midlayer: starts(&format!("{root}midlayer.")),
    }
}

/// Each class has several marks, so that a checkpoint that lost a tensor is still recognised and
/// the loss can be named.
pub fn classify(config: &Section, tensors: &Tensors, names: &Names) -> Class {
    let any = |test: &dyn Fn(&str) -> bool| tensors.by_name.keys().any(|name| test(name));
    let module = |name: String| tensors.with_prefix(&format!("{name}.")).next().is_some();
    let top = |n| module(names.top(n));
    let first_layer = |n| module(names.in_layer(0, n));
    let shape = |name| Some(&tensors.get(&names.in_layer(0, name))?.shape[..]);
    // EAGLE3's attention reads the embedding and the state side by side.
    let reads_two_streams = matches!(
        (shape("self_attn.kv_a_proj_with_mqa.weight").or(shape("self_attn.q_proj.weight")), shape("self_attn.o_proj.weight")),
        (Some([_, read]), Some([hidden, _])) if read / 2 == *hidden
    );
    let has_layer = first_layer("self_attn");
    let has_norms = first_layer("input_layernorm") || top("norm");
    let has_block_size = ["dflash_config", "block_size"]
        .iter()
        .any(|key| config.get(key).is_some());
    let is_markov = |name: &str| name.contains("markov_") && !name.contains("mtp");
    let mut marks = FOREIGN_MARKS.iter();

    if let Some((_, what)) = marks.find(|(mark, _)| any(&|name| name.contains(mark))) {
        Class::Foreign(what)
    } else if module(Assistant::INPUT.into()) || module(Assistant::OUTPUT.into()) {
        Class::Assistant
    } else if let Some(mtp) = mtp::exported(config, tensors, names) {
        Class::Mtp(mtp)
    } else if (names.midlayer && !top("hidden_norm"))
        || first_layer("hidden_norm")
        || (top("fc") && reads_two_streams)
    {
        Class::Eagle3
    } else if has_layer && (top("hidden_norm") || (top("fc") && has_block_size)) {
        Class::Dflash
    } else if top("context_proj") || top("encoder.fc") || any(&is_markov) {
        Class::Foreign("a block draft whose tensors have names of their own")
    } else if has_layer && (top("fc") || (!has_norms && names.root.is_empty())) {
        Class::Eagle
    } else if top("fc") || top("eh_proj") {
        Class::Unknown
    } else if has_norms || tensors.get(&names.embedding()).is_some() {
        Class::Language
    } else {
        Class::Unknown
    }
}
