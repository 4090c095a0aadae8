//! An ordinary language model: a target, or a STANDALONE draft.

use super::stack::Stack;
use crate::checkpoint::family::Family;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::spec::{InputSpec, ModelSpec};
use crate::finding::Finding;

pub fn describe(stack: &Stack, family: &Family) -> Result<ModelSpec, Finding> {
    let embedding = (family.embedding)(stack.config, &stack.model.names.root, stack.model.vocab)?;
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens().required_if(true),
        input: InputSpec::Embedding(embedding),
        layers: stack.layers(Role::Decoder)?,
        norm: Some(stack.final_norm()?),
        hyper_head: None,
        lm_head: stack.lm_head().required_if(!stack.model.tied),
        logit_cap: stack.config.logit_cap(),
        extra: Vec::new(),
        spare: Vec::new(),
    })
}
