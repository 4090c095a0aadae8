//! What kind of model a set of tensors is. Names of repositories and classes play no part: the
//! EAGLE authors' heads call themselves `LlamaForCausalLM`.

use super::model::Names;
use super::tensors::Tensors;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Language,
    Eagle,
    Eagle3,
    /// A draft of a method that we do not audit.
    Foreign(&'static str),
    Unknown,
}

pub fn names(tensors: &Tensors) -> Names {
    let starts = |prefix: &str| tensors.by_name.keys().any(|name| name.starts_with(prefix));
    let root = if starts("model.") { "model." } else { "" };
    Names {
        root,
        midlayer: starts(&format!("{root}midlayer.")),
    }
}

/// Each class has several marks, so that a checkpoint that lost a tensor is still recognised and
/// the loss can be named.
pub fn classify(tensors: &Tensors, names: &Names) -> Class {
    let top = |name: &str| tensors.get(&names.top(name)).is_some();
    let first_layer = |name: &str| tensors.get(&names.in_layer(0, name));
    let query = first_layer("self_attn.q_proj.weight");
    let output = first_layer("self_attn.o_proj.weight");
    // EAGLE3's attention reads the embedding and the state side by side.
    let reads_two_streams = query.zip(output).is_some_and(|(query, output)| {
        matches!((&query.shape[..], &output.shape[..]), ([_, read], [width, _]) if read / 2 == *width)
    });
    let has_fc = top("fc.weight") || top("fc.bias");
    let has_norms = first_layer("input_layernorm.weight").is_some() || top("norm.weight");
    let has_embedding = (tensors.by_name.keys()).any(|name| name.ends_with("embed_tokens.weight"));

    if top("hidden_norm.weight") {
        Class::Foreign("a DFlash draft")
    } else if top("eh_proj.weight") || first_layer("eh_proj.weight").is_some() {
        Class::Foreign("an exported MTP layer")
    } else if names.midlayer
        || first_layer("hidden_norm.weight").is_some()
        || (has_fc && reads_two_streams)
    {
        Class::Eagle3
    } else if query.or(output).is_some() && (has_fc || (!has_norms && names.root.is_empty())) {
        Class::Eagle
    } else if has_fc {
        Class::Unknown
    } else if has_embedding || has_norms {
        Class::Language
    } else {
        Class::Unknown
    }
}
