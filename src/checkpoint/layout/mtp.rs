//! A multi-token-prediction layer. Engines give it its target's embedding and output head.

use super::stack::Stack;
use crate::checkpoint::family::parts::{Layer, Role, listed};
use crate::checkpoint::mtp_style::Mtp;
use crate::checkpoint::spec::{InputSpec, LinearSpec, ModelSpec};
use crate::finding::Finding;

pub fn describe(stack: &Stack, mtp: &Mtp) -> Result<ModelSpec, Finding> {
    let hidden = stack.config.hidden;
    let [embedding_norm, hidden_norm, last_norm] = mtp.norms();
    let mut layers = Vec::new();
    for (index, module) in mtp.loaded(&stack.model.sizes).iter().enumerate() {
        if index > 0 {
            layers.push(listed(&[module.own_tensors(hidden)]));
        }
        layers.push((stack.describe)(&Layer {
            prefix: module.layer_prefix(),
            ..stack.layer(Role::Mtp, index)
        })?);
    }
    let linear = |module, inputs| LinearSpec::new(module, hidden, hidden.times(inputs));
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens(),
        input: InputSpec::Mtp {
            embedding_norm: stack.norm(embedding_norm)?,
            hidden_norm: stack.norm(hidden_norm)?,
            projection: linear(mtp.projection(), mtp.style.inputs()),
            embedding_projection: mtp.embedding_projection().map(|module| linear(module, 1)),
        },
        hyper_head: stack.hyper_head(&layers, &mtp.prefix)?,
        layers,
        norm: Some(stack.norm(last_norm)?),
        lm_head: stack.lm_head(),
        logit_cap: None,
        extra: Vec::new(),
        spare: mtp.copies().map(|name| stack.for_each_token(name)).into(),
    })
}
