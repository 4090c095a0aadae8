//! Each layer of a Gemma 4 assistant finds keys and values of its own sizes in the target's cache.

use super::{Skip, Subject, model_of};
use crate::checkpoint::{Assistant, CachedLayer, Familiarity, Model};
use crate::finding::{Code, Finding};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = subject.draft.model.as_ref();
    let Some((draft, assistant)) = draft.and_then(|model| Some((model, model.assistant()?))) else {
        return Ok(());
    };
    let target = model_of(subject.target)?;
    let fault = if Assistant::is_of_its_family(&target.family) {
        let owners = cache_owners(target).map_err(|fault| Skip(fault.message))?;
        (assistant.layers.iter()).find_map(|layer| mismatch(layer, &owners))
    } else if target.familiarity == Familiarity::Unknown {
        return Err(Skip("the target's layers are not known".to_owned()));
    } else {
        let family = &target.family;
        let message = format!("the assistant reads Gemma 4's KV cache, and the target is {family}");
        Some((message, "model_type"))
    };
    findings.extend(fault.map(|(message, key)| {
        let help = "use the assistant that was published for this target";
        Finding::new(Code::SharedCache, message, help)
            .at(draft.sizes.label(key, "the assistant's"))
            .at(target.sizes.label(key, "the target's"))
    }));
    Ok(())
}

/// The target's last layers may themselves read an earlier one's keys and values.
fn cache_owners(target: &Model) -> Result<Vec<CachedLayer>, Finding> {
    let mut layers = CachedLayer::all_of(&target.sizes, target.layers)?;
    let shared = target.sizes.index("num_kv_shared_layers").unwrap_or(0);
    layers.truncate(target.layers.saturating_sub(shared));
    Ok(layers)
}

/// What differs from the last owner of the layer's type, and the key that sets it.
fn mismatch(layer: &CachedLayer, owners: &[CachedLayer]) -> Option<(String, &'static str)> {
    let kind = &layer.kind;
    let Some(owner) = owners.iter().rfind(|owner| owner.kind == *kind) else {
        let message =
            format!("the assistant has a `{kind:.40}` layer, and the target caches no such layer");
        return Some((message, "layer_types"));
    };
    let [size_key, heads_key] = match &**kind {
        "full_attention" => ["global_head_dim", "num_global_key_value_heads"],
        _ => ["head_dim", "num_key_value_heads"],
    };
    let facts = |own: &CachedLayer| {
        let (base, share) = own.rope;
        [
            (format!("a head size of {}", own.head_size), size_key),
            (format!("{} key-value heads", own.kv_heads), heads_key),
            (
                format!("a RoPE base of {base} on {share} of a head"),
                "rope_parameters",
            ),
        ]
    };
    let mut both = facts(layer).into_iter().zip(facts(owner));
    let ((ours, key), (theirs, _)) = both.find(|(ours, theirs)| ours != theirs)?;
    let message = format!(
        "the assistant's `{kind:.40}` layers have {ours}, and read the KV cache of the target's, \
         which have {theirs}"
    );
    Some((message, key))
}
