//! The usual causes of a weak draft.

use serde_json::json;

use super::change::{Cause, Change};
use super::edits::{
    attention, deinterleaved, input_readers, interleaved, norm_weights, with_scaling,
    without_scaling,
};
use super::{assistant, block, mtp};
use crate::checkpoint::family::{self, Family};
use crate::checkpoint::spec::InputSpec;
use crate::checkpoint::{Model, Norm, TapHead};
use crate::finding::{Fix, TensorFix};
use crate::runtime::{Runnable, Variation};
use crate::support::text::join;

const USUAL_ROPE_BASES: [f64; 3] = [1e4, 5e5, 1e6];
const USUAL_NORM_EPSILONS: [f32; 2] = [1e-5, 1e-6];

/// All but taps and the token map, the likeliest first. `depth` is that of the pair's tree.
pub fn in_the_draft(target: &Runnable, draft: &Runnable, depth: usize) -> Vec<Cause> {
    let mut causes = block::in_the_block(target, draft);
    if let Some(head) = draft.model.eagle3().filter(|_| !target.taps.is_empty()) {
        causes.extend(Norm::ALL.map(|norm| toggled(draft.model, head, norm)));
    }
    let embedding = if draft.borrows_embedding {
        let help = "this engine gives the draft the target's embedding; serve it with vLLM, which \
                    keeps the draft's own, or train it with the target's";
        Change::new("the draft's own embedding", help)
    } else {
        let name = draft.model.names.embedding();
        let help =
            format!("remove `{name}` from the draft's weights, so that it borrows the target's");
        Change::new("the target's embedding", help).fixed_by([Fix::remove_tensor(name)])
    };
    causes.push(embedding.by(Variation::OtherEmbedding));
    causes.extend(in_rope(target, draft));

    let family = family::of(&draft.model.family).unwrap_or(&Family::OUTLINED);
    let key = draft.model.sizes.path_to(family.epsilon_key);
    for epsilon in others(
        draft.spec.norm_epsilon(),
        target.spec.norm_epsilon(),
        &USUAL_NORM_EPSILONS,
    ) {
        // By way of its text, so that 1e-5 is not written as the float32 nearest to it.
        let value = json!(epsilon.to_string().parse::<f64>().ok());
        let change = Change::in_config(
            draft.model,
            format!("a norm epsilon of {epsilon:e}"),
            &[(&key, value)],
        );
        causes.push(change.by(Variation::NormEpsilon(epsilon)));
    }

    causes.push(other_order(draft).by(Variation::SwappedInputs));
    causes.extend(mtp::in_the_norms(draft, depth));
    causes.extend(assistant::causes(target, draft));
    if draft.checkpoint.origin == target.checkpoint.origin {
        for cause in causes
            .iter_mut()
            .filter(|cause| cause.change.help.contains("config.json"))
        {
            cause.change.help +=
                ", which is the target's too, so check the target's output after that";
        }
    }
    causes
}

fn other_order(draft: &Runnable) -> Change {
    let name = "the embedding and the hidden state in the other order";
    if let InputSpec::Mtp {
        projection,
        embedding_projection: Some(other),
        ..
    } = &draft.spec.input
    {
        let help = format!("exchange `{}` and `{}`", other.module, projection.module);
        let names = [other, projection].map(|linear| linear.weight().name);
        // Codes cannot change places without their scales.
        let swap = (!draft.model.quantised).then_some(TensorFix::SwapTensors { names });
        return Change::new(name, help).in_weights(swap);
    }
    let readers = join(input_readers(draft).iter().map(|name| format!("`{name}`")));
    let help = format!("exchange the two halves of the columns of {readers}");
    let swap = |name| TensorFix::SwapColumns {
        name,
        blocks: 2,
        places: [0, 1],
    };
    Change::new(name, help).in_weights(input_readers(draft).into_iter().map(swap))
}

fn in_rope(target: &Runnable, draft: &Runnable) -> Vec<Cause> {
    let (Some(ours), Some(theirs)) = (draft.spec.rope(), target.spec.rope()) else {
        return Vec::new();
    };
    // Gemma has a RoPE for each type of layer, and these changes set one for all.
    if attention(draft).any(|own| own.rope != ours) {
        return Vec::new();
    }
    let sizes = &draft.model.sizes;
    let nested = sizes.section("rope_parameters");
    let nested = nested.filter(|rope| rope.get("rope_theta").is_some());
    let key = nested.as_ref().unwrap_or(sizes).path_to("rope_theta");
    let with_base = |base: f64| {
        Change::in_config(
            draft.model,
            format!("a RoPE base of {base}"),
            &[(&key, json!(base))],
        )
        .by(Variation::RopeBase(base))
    };
    let bases = others(ours.base, theirs.base, &USUAL_ROPE_BASES);
    let mut causes: Vec<Cause> = bases.into_iter().map(with_base).collect();

    if ours.scaling.is_some() {
        let help = "remove the RoPE scaling from the draft's config.json";
        causes.push(
            Change::new("no RoPE scaling", help)
                .fixed_by(without_scaling(sizes))
                .by(Variation::RopeScaling(None)),
        );
    }
    if theirs.scaling.is_some() {
        let help = "copy the RoPE scaling of the target's config.json to the draft's";
        let variation = Variation::RopeScaling(theirs.scaling);
        causes.push(
            Change::new("the target's RoPE scaling", help)
                .fixed_by(with_scaling(sizes, &target.model.sizes))
                .by(variation),
        );
    }
    if !draft
        .model
        .dflash()
        .is_some_and(|own| own.has_interleaved_rope())
    {
        causes.push(other_pairs(draft).by(Variation::InterleavedRope));
    }
    causes
}

/// RoPE turns either neighbours or the two halves of a head together.
fn other_pairs(draft: &Runnable) -> Change {
    let name = "interleaved RoPE";
    match draft.spec.latent_attention().next() {
        None => {
            let help = "the rows of `q_proj` and `k_proj` are in GGUF's order; in each attention \
                        head, put the even rows first and then the odd ones";
            Change::new(name, help).in_weights(deinterleaved(draft).into_iter().flatten())
        }
        Some(latent) if latent.has_interleaved_rope => {
            let help = "engines turn neighbouring values in latent attention; interleave the two \
                        halves of the rotated rows, in each head of the queries and in \
                        `kv_a_proj_with_mqa`";
            Change::new("RoPE that is not interleaved", help)
                .in_weights(draft.spec.latent_attention().flat_map(interleaved))
        }
        Some(_) => {
            let key = draft.model.sizes.path_to("rope_interleave");
            Change::in_config(draft.model, name.to_owned(), &[(&key, json!(true))])
        }
    }
}

/// The target's value and the usual ones, each once, but for the draft's own.
fn others<T: Copy + PartialEq>(own: T, targets: T, usual: &[T]) -> Vec<T> {
    let usual = usual.iter().copied().filter(|value| *value != targets);
    [targets]
        .into_iter()
        .chain(usual)
        .filter(|value| *value != own)
        .collect()
}

fn toggled(draft: &Model, head: &TapHead, norm: Norm) -> Cause {
    let taps = head.tap_count();
    let present = head.switch(norm);
    let name = present.map_or(norm.usual_key(), |switch| switch.key);
    let key = match present {
        Some(switch) if !switch.at_top => format!("eagle_config.{name}"),
        _ => name.to_owned(),
    };
    let name = format!("`{name}` {}", if present.is_some() { "off" } else { "on" });
    let change = Change::in_config(draft, name, &[(&key, json!(present.is_none()))])
        .fixed_by(norm_weights(draft, head, norm));
    let mut cause = change.by(Variation::Toggled(norm, taps));
    match (norm, present) {
        (Norm::Output, _) => cause.depth = 2,
        (Norm::BeforeResidual, _) => {}
        (_, Some(_)) => cause.change.help += ", and remove that norm's weights",
        (_, None) => cause.change.help += ", and export that norm's weights, which are missing",
    }
    cause
}
