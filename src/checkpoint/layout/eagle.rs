//! An EAGLE head. Engines give it its target's output head, whatever it ships.

use super::stack::Stack;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::model::Eagle;
use crate::checkpoint::spec::{InputSpec, LinearSpec, ModelSpec};
use crate::finding::Finding;

pub fn describe(stack: &Stack, head: Eagle) -> Result<ModelSpec, Finding> {
    if head.first_norm || head.last_norm {
        stack.config.cannot_run("extra norms");
    }
    let hidden = stack.config.hidden;
    let fc = LinearSpec::new(stack.model.names.top("fc"), hidden, hidden.times(2));
    let mut layers = stack.layers(Role::Eagle)?;
    if !head.first_norm {
        layers[0][0].norm = None;
    }
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens(),
        input: InputSpec::Eagle {
            fc: fc.with_bias(head.fc_bias),
        },
        layers,
        norm: head.last_norm.then_some(stack.final_norm()?),
        hyper_head: None,
        lm_head: stack.lm_head(),
        logit_cap: None,
        extra: Vec::new(),
        spare: Vec::new(),
    })
}
