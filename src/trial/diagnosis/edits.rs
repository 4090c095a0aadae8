//! The edits to a draft's files that make it run as a variation of it did.

use crate::checkpoint::spec::{AttentionSpec, LatentSpec, LinearSpec, Op};
use crate::checkpoint::{Kind, Model, Norm, Section, Switch, TapHead};
use crate::finding::{Fix, TensorFix};
use crate::runtime::Runnable;

const OLDER: &str = "rope_scaling";
const NEWER: &str = "rope_parameters";
/// These lie among the keys of RoPE's scaling, and are no part of it.
const BESIDE_THE_SCALING: [&str; 2] = ["rope_theta", "partial_rotary_factor"];

pub fn attention<'a>(draft: &Runnable<'a>) -> impl Iterator<Item = &'a AttentionSpec> {
    draft.spec.ops().filter_map(|op| match op {
        Op::Attention(attention) => Some(&**attention),
        _ => None,
    })
}

/// The weights whose columns are for the embedding and the hidden state.
pub fn input_readers(draft: &Runnable) -> Vec<String> {
    let name = |linear: &LinearSpec| linear.weight().name;
    match (&draft.model.kind, draft.spec.ops().next()) {
        (Kind::Eagle3(_), Some(Op::Attention(first))) => first.qkv.iter().map(name).collect(),
        (Kind::Eagle3(_), Some(Op::Latent(first))) => first.input_readers().map(name).into(),
        _ => vec![draft.model.input_projection()],
    }
}

/// For latent attention that was trained with RoPE on the halves of its rotated part.
pub fn interleaved(latent: &LatentSpec) -> [TensorFix; 2] {
    let rotated = latent.rope.size;
    let queries = (&latent.queries, latent.plain_size + rotated);
    let keys = (&latent.latent, latent.latent.outputs.size);
    [queries, keys].map(|(linear, head_size)| TensorFix::InterleaveRows {
        name: linear.weight().name,
        head_size,
        rotated,
    })
}

/// Absent where a head has rows that RoPE does not turn.
pub fn deinterleaved(draft: &Runnable) -> Option<Vec<TensorFix>> {
    let mut fixes = Vec::new();
    for attention in attention(draft) {
        let head_size = attention.heads.size;
        if attention.output_gate || attention.rope.size != head_size {
            return None;
        }
        let linears = attention.qkv[..2].iter();
        let linears = linears.flat_map(|linear| [Some(linear.weight().name), linear.bias()]);
        let norms = attention.qk_norms.iter().flatten();
        let names = linears
            .flatten()
            .chain(norms.map(|norm| norm.weight.clone()));
        fixes.extend(names.map(|name| TensorFix::DeinterleaveRows { name, head_size }));
    }
    Some(fixes)
}

/// The tensors of the norms that a switch calls for.
fn norms_of(draft: &Model, switch: &Switch, taps: usize) -> Vec<String> {
    let count = match switch.norm {
        Norm::BeforeFc => 1,
        Norm::PerTap => taps,
        Norm::BeforeResidual | Norm::Output => 0,
    };
    let name = |tap| draft.names.top(&format!("{}.weight", switch.module(tap)));
    (0..count).map(name).collect()
}

/// The weights of a norm that is switched off go, and one that is switched on gets no scale.
pub fn norm_weights(draft: &Model, head: &TapHead, norm: Norm) -> Vec<Fix> {
    let taps = head.tap_count();
    if let Some(switch) = head.switch(norm) {
        return norms_of(draft, switch, taps)
            .into_iter()
            .map(Fix::remove_tensor)
            .collect();
    }
    let switch = Switch {
        norm,
        key: norm.usual_key(),
        at_top: true,
        label: None,
    };
    let names = norms_of(draft, &switch, taps);
    let length = taps * head.target_hidden_size / names.len().max(1);
    names
        .into_iter()
        .map(|name| Fix::add_tensor(name, length, 1.0))
        .collect()
}

/// Puts the blocks of `fc`, which are for `taps`, in ascending order, and their norms with them.
pub fn ascending_blocks(draft: &Model, head: &TapHead, taps: &[usize]) -> Vec<TensorFix> {
    let blocks = taps.len();
    let norms = |norm| {
        head.switch(norm)
            .map_or_else(Vec::new, |switch| norms_of(draft, switch, blocks))
    };
    let of_each_tap = norms(Norm::PerTap);
    let of_all_taps = [vec![draft.names.fc()], norms(Norm::BeforeFc)].concat();
    let mut taps = taps.to_vec();
    let mut fixes = Vec::new();
    for place in 0..blocks {
        let lowest = (place..blocks).min_by_key(|other| taps[*other]);
        let Some(lowest) = lowest.filter(|lowest| *lowest != place) else {
            continue;
        };
        taps.swap(place, lowest);
        let places = [place, lowest];
        fixes.extend(
            of_all_taps
                .iter()
                .cloned()
                .map(|name| TensorFix::SwapColumns {
                    name,
                    blocks,
                    places,
                }),
        );
        if !of_each_tap.is_empty() {
            let names = places.map(|tap| of_each_tap[tap].clone());
            fixes.push(TensorFix::SwapTensors { names });
        }
    }
    fixes
}

fn keys_of_the_scaling(rope: &Section) -> impl Iterator<Item = &str> {
    rope.keys().filter(|key| !BESIDE_THE_SCALING.contains(key))
}

pub fn without_scaling(sizes: &Section) -> Vec<Fix> {
    let mut fixes = Vec::new();
    for rope in [OLDER, NEWER]
        .into_iter()
        .filter_map(|key| sizes.section(key))
    {
        if BESIDE_THE_SCALING.iter().all(|key| rope.get(key).is_none()) {
            fixes.extend(rope.removal());
        } else {
            let others = keys_of_the_scaling(&rope).filter(|key| *key != "rope_type");
            fixes.extend(others.map(|key| rope.unset(key)));
            fixes.push(rope.set("rope_type", "default"));
        }
    }
    fixes
}

/// Gives the draft, whose sizes are `ours`, the scaling of `theirs`.
pub fn with_scaling(ours: &Section, theirs: &Section) -> Vec<Fix> {
    let Some(rope) = theirs.section(OLDER).or(theirs.section(NEWER)) else {
        return Vec::new();
    };
    let place = if ours.section(NEWER).is_some() {
        NEWER
    } else {
        OLDER
    };
    let copy = |key| Some(ours.set(&format!("{place}.{key}"), rope.get(key)?.clone()));
    let mut fixes = without_scaling(ours);
    fixes.push(ours.unset(&format!("{place}.rope_type")));
    fixes.extend(keys_of_the_scaling(&rope).filter_map(copy));
    fixes
}
