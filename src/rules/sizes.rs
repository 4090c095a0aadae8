//! The one wrong size in a config that explains a misshapen tensor.

use crate::checkpoint::Checkpoint;
use crate::checkpoint::spec::Expected;
use crate::finding::Fix;

/// Present if every tensor whose shape a key sets agrees on another value for it. Keys that could
/// each explain the same shapes, as a stated `head_dim` and the numbers of heads do, are left alone.
pub fn fix(checkpoint: &Checkpoint, expected: &[Expected]) -> Option<Fix> {
    let model = checkpoint.model.as_ref().filter(|model| !model.quantised)?;
    let tensors = checkpoint.tensors.as_ref()?;
    let sizes = &model.sizes;
    let heads = model.heads();
    let implied = |key: &str, present: usize| {
        let stored = expected
            .iter()
            .filter_map(|tensor| Some(tensor.axes.iter().zip(&tensors.get(&tensor.name)?.shape)));
        let mut values = stored
            .flatten()
            .filter(|(axis, _)| axis.keys.contains(&key))
            .map(|(axis, size)| {
                let scaled = size.checked_mul(present)?;
                (scaled.checked_rem(axis.size)? == 0).then(|| scaled / axis.size)
            });
        let value = values.next()??;
        (![0, present].contains(&value) && values.all(|other| other == Some(value)))
            .then_some(value)
    };
    let derived_head_size = heads
        .filter(|_| sizes.get("head_dim").is_none())
        .map(|heads| heads.size);
    let keys = [
        (sizes, "intermediate_size", sizes.index("intermediate_size")),
        (
            checkpoint.config.as_ref()?,
            "draft_vocab_size",
            model.draft_vocab(),
        ),
        (sizes, "head_dim", derived_head_size),
        // The queries fit, so their heads' size is right.
        (
            sizes,
            "num_key_value_heads",
            heads
                .filter(|heads| implied("num_attention_heads", heads.queries).is_none())
                .map(|heads| heads.keys),
        ),
    ];
    keys.into_iter()
        .find_map(|(section, key, present)| Some(section.set(key, implied(key, present?)?)))
}
