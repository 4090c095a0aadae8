//! An ordinary language model: a target, or a STANDALONE draft.

use super::stack::Stack;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::spec::{EmbeddingSpec, InputSpec, ModelSpec};
use crate::finding::Finding;

pub fn describe(stack: &Stack) -> Result<ModelSpec, Finding> {
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens().required_if(true),
        input: InputSpec::Embedding(EmbeddingSpec { scale: 1.0 }),
        layers: stack.layers(Role::Decoder)?,
        norm: Some(stack.final_norm()?),
        hyper_head: None,
        lm_head: stack.lm_head().required_if(!stack.model.tied),
        logit_cap: None,
        extra: Vec::new(),
        spare: Vec::new(),
    })
}
