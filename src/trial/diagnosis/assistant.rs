//! The causes that only a Gemma 4 assistant has.

use serde_json::json;

use super::change::{Cause, Change};
use crate::checkpoint::Assistant;
use crate::checkpoint::spec::{InputSpec, NormSpec, Op};
use crate::finding::{Fix, TensorFix};
use crate::runtime::{AssistantVariation, Runnable, Variation};

pub fn causes(target: &Runnable, draft: &Runnable) -> Vec<Cause> {
    let InputSpec::Assistant(spec) = &draft.spec.input else {
        return Vec::new();
    };
    let mut changes = vec![unscaled_embedding(spec.post_projection.outputs.size)];
    changes.extend([1.0, -1.0].map(|offset| offset_norms(draft, offset)));
    if let Some(size) = window(target).filter(|size| window(draft).is_some_and(|own| own != *size))
    {
        let key = draft.model.sizes.path_to("sliding_window");
        let name = format!("the target's sliding window of {size}");
        let change = Change::in_config(draft.model, name, &[(&key, json!(size))]);
        changes.push((change, AssistantVariation::Window(size)));
    }
    if let Some(centroids) = &spec.centroids {
        let ordering = Assistant::ORDERING;
        let help = format!("`{ordering}` gives each token's place; store its `argsort` instead");
        let inverted = Change::new("the token ordering inverted", help);
        changes.push((inverted, AssistantVariation::InvertedOrdering));

        let name = "no centroids, whose token ordering leaves tokens out".to_owned();
        let unused = [ordering.to_owned(), centroids.scorer.weight().name];
        let mut whole = Change::in_config(
            draft.model,
            name,
            &[("use_ordered_embeddings", json!(false))],
        )
        .fixed_by(unused.map(Fix::remove_tensor));
        whole.help += " and remove `masked_embedding`, or export its tensors again";
        changes.push((whole, AssistantVariation::WholeHead));
    }
    let cause = |(change, own): (Change, _)| change.by(Variation::Assistant(own));
    changes.into_iter().map(cause).collect()
}

fn unscaled_embedding(size: usize) -> (Change, AssistantVariation) {
    let help = format!(
        "engines multiply the embedding by the square root of {size}; divide the first {size} \
         columns of `{}.weight` by that",
        Assistant::INPUT
    );
    (
        Change::new("the embedding unscaled", help),
        AssistantVariation::UnscaledEmbedding,
    )
}

/// Gemma 3 stores a norm's scale less 1 and Gemma 4 does not, so a converter may be out either way.
fn offset_norms(draft: &Runnable, offset: f32) -> (Change, AssistantVariation) {
    let mut norms = Vec::from_iter(&draft.spec.norm);
    for sublayer in draft.spec.layers.iter().flatten() {
        norms.extend(sublayer.norm.iter().chain(&sublayer.post_norm));
        if let Op::SharedAttention(attention) = &sublayer.op {
            norms.push(&attention.query_norm);
        }
    }
    let fix = |norm: &NormSpec| {
        Fix::Tensors(TensorFix::OffsetTensor {
            name: norm.weight.clone(),
            value: offset,
        })
    };
    let help =
        format!("engines use Gemma 4's norm weights as they are; add {offset} to each of them");
    let change = Change::new(format!("{offset} added to every norm"), help);
    (
        change.fixed_by(norms.into_iter().map(fix)),
        AssistantVariation::NormOffset(offset),
    )
}

fn window(model: &Runnable) -> Option<usize> {
    model.spec.ops().find_map(|op| match op {
        Op::Attention(own) => own.window,
        Op::SharedAttention(own) => own.window,
        _ => None,
    })
}
