//! The heads that read hidden states from inside the target.

use super::stack::Stack;
use crate::checkpoint::family::parts::Role;
use crate::checkpoint::head::{MASK_HIDDEN, Norm, TapHead};
use crate::checkpoint::spec::{
    Expected, InputSpec, LinearSpec, ModelSpec, NormSpec, Sublayer, TapsSpec, axis,
};
use crate::finding::Finding;

pub fn eagle3(stack: &Stack, head: &TapHead) -> Result<ModelSpec, Finding> {
    let describe = |index| {
        let mut layer = stack.layer(Role::Eagle, index);
        // The first layer's attention reads the embedding and the hidden state side by side.
        if index == 0 {
            layer.input = layer.input.times(2);
        }
        (stack.describe)(&layer)
    };
    let hidden_norm = |index| stack.norm(stack.model.names.in_layer(index, "hidden_norm"));
    let layers = (0..head.layers).map(describe).collect::<Result<_, _>>()?;
    let mut spec = around(stack, head, hidden_norm(0)?, layers)?;
    for index in 1..head.layers {
        spec.spare
            .push(hidden_norm(index)?.tensor().required_if(false));
    }
    if head.is_parallel {
        stack.config.cannot_run("parallel drafting");
        spec.extra.push(mask_hidden(stack, head));
    }
    Ok(spec)
}

/// One row of what `fc` reads. Trainers put up to two axes of size 1 before it.
fn mask_hidden(stack: &Stack, head: &TapHead) -> Expected {
    let stored = stack.config.tensors.and_then(|all| all.get(MASK_HIDDEN));
    let rank = stored.map_or(3, |info| info.shape.len().clamp(1, 3));
    let mut axes = vec![axis(1, &[]); rank];
    axes[rank - 1] = axis(head.target_hidden_size * head.tap_count().max(1), &[]);
    Expected::new(MASK_HIDDEN.to_owned(), &axes).allowing_zeros()
}

/// What an EAGLE3 head and a block draft both have before their layers and after them.
pub fn around(
    stack: &Stack,
    head: &TapHead,
    hidden_norm: NormSpec,
    layers: Vec<Vec<Sublayer>>,
) -> Result<ModelSpec, Finding> {
    let names = &stack.model.names;
    let config = stack.config;
    let tap = axis(
        head.target_hidden_size,
        &["target_hidden_size", "hidden_size"],
    );
    let taps = tap.times(head.tap_count());

    let mut fc =
        Some(LinearSpec::new(names.top("fc"), config.hidden, taps).with_bias(head.fc_bias));
    let unused_fc = fc.take_if(|_| head.tap_count() == 0);
    if unused_fc.is_some() {
        config.cannot_run("no taps");
    }
    let norm_before_fc = head
        .switch(Norm::BeforeFc)
        .map(|switch| config.norm(names.top(&switch.module(0)), taps));
    let tap_norms = head.switch(Norm::PerTap).into_iter().flat_map(|switch| {
        (0..head.tap_count()).map(|index| config.norm(names.top(&switch.module(index)), tap))
    });

    // With the whole vocabulary the target's head can stand in; engines differ on whether it does.
    let mut lm_head = stack
        .lm_head()
        .required_if(head.draft_vocab != stack.model.vocab);
    lm_head.axes[0] = axis(head.draft_vocab, &["draft_vocab_size"]);
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens(),
        input: InputSpec::Taps(TapsSpec {
            norm_before_fc: norm_before_fc.transpose()?,
            tap_norms: tap_norms.collect::<Result<_, _>>()?,
            fc,
            hidden_norm,
        }),
        layers,
        norm: Some(stack.final_norm()?),
        hyper_head: None,
        lm_head,
        logit_cap: None,
        extra: Vec::new(),
        spare: unused_fc
            .iter()
            .map(|fc| fc.weight().required_if(false))
            .collect(),
    })
}
