//! Nemotron-H and Nemotron 3, in which a layer is Mamba, attention or a feed-forward block alone.
//! Only the MTP module is described, which is a layer of attention and one of experts.

use serde_json::json;

use super::definition::Family;
use super::parts::{Layer, listed};
use crate::checkpoint::json::Section;
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{Expected, Sublayer, axis};
use crate::finding::{Code, Finding};

pub const FAMILY: Family = Family {
    model_types: &["nemotron_h"],
    describe: Some(describe),
    mtp: Some(MtpStyle::Nemotron),
    layers: listed_layers,
    defaults: &[("head_dim", 128.0), ("n_shared_experts", 1.0)],
    ..Family::OUTLINED
};

/// Its config may count the layers only by giving the kind of each.
fn listed_layers(sizes: &Section) -> Option<usize> {
    let listed = sizes
        .get("layers_block_type")
        .and_then(|kinds| kinds.as_array());
    let spelled = sizes.text("hybrid_override_pattern");
    let layers = listed.map(Vec::len).or(spelled.map(str::len));
    layers.filter(|layers| *layers > 0)
}

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let sizes = layer.config.sizes;
    let usual = [
        json!("*E"),
        json!(["attention", "moe"]),
        json!(["full_attention", "moe"]),
    ];
    let is_unusual = |key: &&str| sizes.get(key).is_some_and(|kinds| !usual.contains(kinds));
    let mut keys = ["mtp_hybrid_override_pattern", "mtp_layers_block_type"].into_iter();
    if let Some(key) = keys.find(is_unusual) {
        let message = format!("the MTP module's `{key}` is not attention and then experts");
        let help = "that is the one layout that is audited; measure this pair on its engine";
        return Err(
            Finding::new(Code::UnknownArchitecture, message, help).at(sizes.label(key, "here"))
        );
    }
    let hidden = layer.config.hidden;
    let norms = layer.weights("", &[("0.norm", &[hidden]), ("1.norm", &[hidden])]);
    Ok(listed(&[norms, attention(layer)?, experts(layer)?]))
}

fn attention(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let hidden = layer.config.hidden;
    let size = layer.config.count("head_dim")?;
    let queries = layer.size(&["num_attention_heads"])?.times(size);
    let keys = layer.size(&["num_key_value_heads"])?.times(size);
    let modules: [(_, &[_]); 4] = [
        ("q_proj", &[queries, hidden]),
        ("k_proj", &[keys, hidden]),
        ("v_proj", &[keys, hidden]),
        ("o_proj", &[hidden, queries]),
    ];
    Ok(layer.weights("0.mixer.", &modules))
}

/// They have no gate projection, and may work in a smaller, latent size.
fn experts(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let config = layer.config;
    let hidden = config.hidden;
    let count = layer.size(&["n_routed_experts"])?;
    let inner = layer.size(&["moe_intermediate_size"])?;
    let latent = config.sizes.count("moe_latent_size")?;
    let outer = latent.map_or(hidden, |size| axis(size, &["moe_latent_size"]));
    let mut tensors = layer.weights("1.mixer.", &[("gate", &[count, hidden])]);
    tensors.extend(layer.parameters(&[("1.mixer.gate.e_score_correction_bias", &[count])]));
    let routed: [(_, &[_]); 2] = [("up_proj", &[inner, outer]), ("down_proj", &[outer, inner])];
    tensors.extend(layer.experts("1.mixer.experts.", count, &routed)?);
    if latent.is_some() {
        let (into, out) = ([outer, hidden], [hidden, outer]);
        let modules: [(_, &[_]); 2] = [("fc1_latent_proj", &into), ("fc2_latent_proj", &out)];
        tensors.extend(layer.weights("1.mixer.", &modules));
    }
    if let shared @ 1.. = config.whole_number("n_shared_experts") {
        let inner = layer
            .size(&["moe_shared_expert_intermediate_size"])?
            .times(shared);
        let (up, down) = ([inner, hidden], [hidden, inner]);
        let modules: [(_, &[_]); 2] = [("up_proj", &up), ("down_proj", &down)];
        tensors.extend(layer.weights("1.mixer.shared_experts.", &modules));
    }
    Ok(tensors)
}
