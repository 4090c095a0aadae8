//! An ordinary language model: a target, or a STANDALONE draft.

use super::stack::Stack;
use crate::checkpoint::family::Family;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::spec::{InputSpec, ModelSpec};
use crate::finding::Finding;

const V4_HEAD: &str = "head.weight";

pub fn describe(stack: &Stack, family: &Family) -> Result<ModelSpec, Finding> {
    let embedding = (family.embedding)(stack.config, &stack.model.names.root, stack.model.vocab)?;
    let layers = stack.layers(Role::Decoder)?;
    let hyper_head = stack.hyper_head(&layers, &stack.model.names.root)?;
    let lm_head = if hyper_head.is_some() && stack.has(V4_HEAD) {
        stack.for_each_token(V4_HEAD.to_owned())
    } else {
        stack.lm_head()
    };
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens().required_if(true),
        input: InputSpec::Embedding(embedding),
        layers,
        norm: Some(stack.final_norm()?),
        hyper_head,
        lm_head: lm_head.required_if(!stack.model.tied),
        logit_cap: stack.config.logit_cap(),
        extra: Vec::new(),
        spare: Vec::new(),
    })
}
