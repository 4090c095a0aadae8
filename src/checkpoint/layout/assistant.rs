//! A Gemma 4 assistant. It reads its target's embedding, and its own is its output head.

use super::stack::Stack;
use crate::checkpoint::Assistant;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::spec::{
    AssistantSpec, CentroidsSpec, Expected, InputSpec, LinearSpec, ModelSpec, axis,
};
use crate::finding::Finding;

pub fn describe(stack: &Stack, own: &Assistant) -> Result<ModelSpec, Finding> {
    let Stack { model, config, .. } = stack;
    let hidden = config.hidden;
    let backbone = axis(own.backbone, &[Assistant::BACKBONE]);
    let vocab = axis(model.vocab, &["vocab_size"]);
    let centroids = own.centroids.map(|centroids| {
        let count = axis(centroids.count, &["num_centroids"]);
        CentroidsSpec {
            scorer: LinearSpec::new("masked_embedding.centroids".into(), count, hidden),
            ordering: Expected::new(Assistant::ORDERING.into(), &[vocab]).of_token_ids(),
            chosen: centroids.chosen,
        }
    });
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens().required_if(model.tied),
        layers: stack.layers(Role::Decoder)?,
        norm: Some(stack.final_norm()?),
        hyper_head: None,
        lm_head: stack.lm_head().required_if(!model.tied),
        // The engines score the centroids' tokens by another way, which has no cap.
        logit_cap: config.logit_cap().filter(|_| centroids.is_none()),
        input: InputSpec::Assistant(Box::new(AssistantSpec {
            pre_projection: LinearSpec::new(Assistant::INPUT.into(), hidden, backbone.times(2)),
            post_projection: LinearSpec::new(Assistant::OUTPUT.into(), backbone, hidden),
            centroids,
        })),
        extra: Vec::new(),
        spare: Vec::new(),
    })
}
