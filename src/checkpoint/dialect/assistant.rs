//! The keys of a Gemma 4 assistant.

use serde_json::Value;

use super::files::Dialect;
use crate::checkpoint::assistant::{Assistant, CachedLayer, Centroids};
use crate::finding::Finding;

/// Read here or by the layout, or read alike by every engine.
pub(super) const KEYS: &str = "attention_k_eq_v backbone_hidden_size centroid_intermediate_top_k \
    expert_intermediate_size global_head_dim hidden_activation num_centroids \
    num_global_key_value_heads num_kv_shared_layers per_layer_config top_k_experts \
    use_bidirectional_attention use_ordered_embeddings vocab_size_per_layer_input";

/// Parts of Gemma 4 that an assistant lacks, each with whether an absent key turns it on.
const ABSENT_PARTS: [(&str, bool); 4] = [
    ("hidden_size_per_layer_input", true),
    ("vocab_size_per_layer_input", true),
    ("enable_moe_block", false),
    ("use_double_wide_mlp", false),
];

impl Dialect<'_> {
    pub(super) fn assistant(&self, layers: usize, vocab: usize) -> Result<Assistant, Finding> {
        let config = self.files.config;
        let is_unified = config.text("model_type") == Some(Assistant::CLASSES[1].0);
        if !is_unified {
            self.refuse_a_whole_models_parts(layers)?;
        }
        let usual_backbone = if is_unified { 3840 } else { 1536 };
        let is_ordered = config.flag("use_ordered_embeddings")? == Some(true);
        Ok(Assistant {
            backbone: config.count(Assistant::BACKBONE)?.unwrap_or(usual_backbone),
            centroids: is_ordered.then(|| self.centroids(vocab)).transpose()?,
            layers: CachedLayer::all_of(&self.sizes, layers)?,
        })
    }

    /// As transformers' class for the config does, and so every engine.
    fn refuse_a_whole_models_parts(&self, layers: usize) -> Result<(), Finding> {
        const SHARED: &str = "num_kv_shared_layers";
        let sizes = &self.sizes;
        let is_on = |value: &Value| value != 0 && value != false;
        for (key, by_default) in ABSENT_PARTS {
            if sizes.get(key).map_or(by_default, is_on) {
                let fault = "calls for a part that no assistant has, so the config is refused";
                return Err(sizes.bad_value(key, fault, if by_default { "0" } else { "false" }));
            }
        }
        match sizes.index(SHARED) {
            Some(shared @ 1..) if shared != layers => {
                let fault = format!("is {shared}, and every layer of an assistant is shared");
                Err(sizes.bad_value(SHARED, &fault, &layers.to_string()))
            }
            _ => Ok(()),
        }
    }

    fn centroids(&self, vocab: usize) -> Result<Centroids, Finding> {
        const CHOSEN: &str = "centroid_intermediate_top_k";
        let config = self.files.config;
        let centroids = config.count("num_centroids")?.unwrap_or(2048);
        let chosen = config.count(CHOSEN)?.unwrap_or(32);
        if !vocab.is_multiple_of(centroids) {
            let fault = format!("is {centroids}, which does not divide {vocab} tokens");
            Err(config.bad_value("num_centroids", &fault, "the number in the weights"))
        } else if chosen > centroids {
            let fault = format!("is {chosen}, and there are {centroids} centroids");
            Err(config.bad_value(CHOSEN, &fault, "at most that many"))
        } else {
            Ok(Centroids {
                count: centroids,
                chosen,
            })
        }
    }
}
