//! What exports get wrong in an MTP layer's norms.

use super::change::{Cause, Change};
use crate::checkpoint::spec::{InputSpec, NormSpec, Op};
use crate::finding::{Fix, TensorFix};
use crate::runtime::{MtpNorms, Runnable, Variation};
use crate::support::text::join;

/// A converter goes by a norm's name, so it gets these wrong together. The fewest come first.
const CHOICES: [(&str, MtpNorms); 9] = [
    ("the embedding's norm", norms([true, false, false, false])),
    (
        "the hidden state's norm",
        norms([false, true, false, false]),
    ),
    ("the last norm", norms([false, false, false, true])),
    ("the two input norms", norms([true, true, false, false])),
    (
        "the decoder layer's norms",
        norms([false, false, true, false]),
    ),
    (
        "the two input norms and the last",
        norms([true, true, false, true]),
    ),
    (
        "the decoder layer's norms and the last",
        norms([false, false, true, true]),
    ),
    ("every norm but the last", norms([true, true, true, false])),
    ("every norm", norms([true; 4])),
];

const fn norms([embedding, hidden, layer, last]: [bool; 4]) -> MtpNorms {
    MtpNorms {
        embedding,
        hidden,
        layer,
        last,
    }
}

/// None for another kind of draft. `depth` is that of the pair's tree.
pub fn in_the_norms(draft: &Runnable, depth: usize) -> Vec<Cause> {
    let InputSpec::Mtp {
        embedding_norm,
        hidden_norm,
        ..
    } = &draft.spec.input
    else {
        return Vec::new();
    };
    let help = format!(
        "exchange `{}` and `{}`",
        embedding_norm.weight, hidden_norm.weight
    );
    let names = [embedding_norm, hidden_norm].map(|norm| norm.weight.clone());
    let swapped = Change::new("the two input norms exchanged", help)
        .fixed_by([Fix::Tensors(TensorFix::SwapTensors { names })]);
    let mut causes = vec![swapped.by(Variation::SwappedInputNorms)];

    let is_zero_centred = embedding_norm.is_zero_centred;
    let offset = if is_zero_centred { -1.0 } else { 1.0 };
    // Of choices that do equally well the search names the first. A scale that is 1 too large can
    // be nearly harmless, and one that is 1 too small is not, so the smaller scales are the true ones.
    let mut choices = CHOICES;
    if is_zero_centred {
        choices.reverse();
    }
    for (which, chosen) in choices {
        let mut norms = Vec::new();
        norms.extend(chosen.embedding.then_some(embedding_norm));
        norms.extend(chosen.hidden.then_some(hidden_norm));
        norms.extend(in_the_layer(draft).filter(|_| chosen.layer));
        norms.extend(draft.spec.norm.as_ref().filter(|_| chosen.last));
        let by_offset = |norm: &&NormSpec| {
            Fix::Tensors(TensorFix::OffsetTensor {
                name: norm.weight.clone(),
                value: offset,
            })
        };
        let change = by_one(which, &norms).fixed_by(norms.iter().map(by_offset));
        // Norms after the projection may leave the first guess as it is, and still spoil the state
        // for the next step.
        if depth > 1 && !chosen.embedding && !chosen.hidden {
            causes.push(Cause {
                depth: 2,
                ..change
                    .clone()
                    .by(Variation::LaterNormOffset(chosen, offset))
            });
        }
        causes.push(change.by(Variation::NormOffset(chosen, offset)));
    }
    causes
}

fn by_one(which: &str, norms: &[&NormSpec]) -> Change {
    let names = join(norms.iter().map(|norm| format!("`{}`", norm.weight)));
    let others = "and compare the layer's other norms with the original's";
    if norms[0].is_zero_centred {
        let help = format!(
            "engines add 1 to this family's norm weights, and these have it already; subtract 1 \
             from {names}, {others}"
        );
        Change::new(format!("1 subtracted from {which}"), help)
    } else {
        let help = format!(
            "engines use this family's norm weights as they are, and these are zero-centred; add 1 \
             to {names}, {others}"
        );
        Change::new(format!("1 added to {which}"), help)
    }
}

fn in_the_layer<'a>(draft: &Runnable<'a>) -> impl Iterator<Item = &'a NormSpec> {
    draft.spec.layers.iter().flatten().flat_map(|sublayer| {
        let within: Vec<_> = match &sublayer.op {
            Op::Attention(attention) => attention.qk_norms.iter().flatten().collect(),
            Op::Latent(latent) => latent.norms().collect(),
            Op::Compressed(own) => vec![&own.query_norm, &own.key_norm],
            _ => Vec::new(),
        };
        sublayer.norm.iter().chain(within)
    })
}
