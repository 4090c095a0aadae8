//! A Gemma 4 assistant. It reads its target's embedding, and its own is its output head.

use crate::checkpoint::family::parts::Config;
use crate::checkpoint::spec::{
    Expected, InputSpec, LinearSpec, MlpSpec, ModelSpec, Op, Sublayer, axis,
};
use crate::checkpoint::{Assistant, CachedLayer, Model, Names};
use crate::finding::Finding;

const NORMS: [&str; 3] = ["input", "post_attention", "post_feedforward"];

pub fn describe(model: &Model, config: &Config, own: &Assistant) -> Result<ModelSpec, Finding> {
    config.cannot_run("attention to its target's KV cache");
    let hidden = config.hidden;
    let backbone = axis(own.backbone, &[Assistant::BACKBONE]);
    let vocab = axis(model.vocab, &["vocab_size"]);
    let mut extra = vec![LinearSpec::new(Assistant::OUTPUT.into(), backbone, hidden).weight()];
    if let Some(count) = own.centroids {
        let centroids = axis(count, &["num_centroids"]);
        let scorer = LinearSpec::new("masked_embedding.centroids".into(), centroids, hidden);
        let ordering = Expected::new(Assistant::ORDERING.into(), &[vocab]).of_token_ids();
        extra.extend([scorer.weight(), ordering]);
    }
    let mut layers = Vec::new();
    for (index, layer) in own.layers.iter().enumerate() {
        let prefix = model.names.in_layer(index, "");
        extra.extend(around_the_mlp(config, &prefix, layer)?);
        layers.push(vec![mlp(config, &prefix)?]);
    }
    Ok(ModelSpec {
        embed_tokens: Expected::new(model.names.embedding(), &[vocab, hidden])
            .required_if(model.tied),
        input: InputSpec::Eagle {
            fc: LinearSpec::new(Assistant::INPUT.into(), hidden, backbone.times(2)),
        },
        layers,
        norm: Some(config.norm(model.names.top("norm"), hidden)?),
        hyper_head: None,
        lm_head: Expected::new(Names::HEAD.into(), &[vocab, hidden]).required_if(!model.tied),
        logit_cap: None,
        extra,
        spare: Vec::new(),
    })
}

fn mlp(config: &Config, prefix: &str) -> Result<Sublayer, Finding> {
    let key = &["intermediate_size"];
    let norm = config.norm(format!("{prefix}pre_feedforward_layernorm"), config.hidden)?;
    let intermediate = axis(config.sizes.required_count(key[0])?, key);
    let mlp = MlpSpec::swiglu(format!("{prefix}mlp."), config.hidden, intermediate);
    Ok(Sublayer::new(Some(norm), Op::Mlp(mlp)))
}

/// Attention, which has only queries, and the layer's other norms and its scale.
fn around_the_mlp(
    config: &Config,
    prefix: &str,
    layer: &CachedLayer,
) -> Result<Vec<Expected>, Finding> {
    let hidden = config.hidden;
    let heads = config.sizes.required_count("num_attention_heads")?;
    let queries = axis(
        heads * layer.head_size,
        &["num_attention_heads", "head_dim", "global_head_dim"],
    );
    let head = axis(layer.head_size, &["head_dim", "global_head_dim"]);
    let vector = |name: &str, size| Expected::new(format!("{prefix}{name}"), &[size]);
    let mut tensors = vec![
        vector("self_attn.q_norm.weight", head),
        vector("layer_scalar", axis(1, &[])),
    ];
    tensors.extend(NORMS.map(|place| vector(&format!("{place}_layernorm.weight"), hidden)));
    let bias = config.sizes.flag("attention_bias")?.unwrap_or(false);
    for (name, outputs, inputs) in [("q", queries, hidden), ("o", hidden, queries)] {
        let module = format!("{prefix}self_attn.{name}_proj");
        (LinearSpec::new(module, outputs, inputs).with_bias(bias)).list(&mut tensors);
    }
    Ok(tensors)
}
