//! An MTP layer of a family whose layers we do not describe. Its norms and its projection are
//! known, and the rest of it must be made of what the target's own layers are made of.

use std::collections::{BTreeMap, BTreeSet};

use super::layers::lacking_half;
use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::quantisation::is_companion;
use crate::checkpoint::spec::axis;
use crate::checkpoint::{Kind, Model, Mtp, TensorInfo, Tensors, unknown_layout};
use crate::finding::{Code, Finding, Side};
use crate::support::text::some_of;

/// Under a module's prefix, and no part of its decoder layer.
const BESIDE_THE_LAYER: [&str; 2] = ["embed_tokens", "shared_head"];
/// MiMo-V2's name for a norm of its MTP layers, and that of its other layers.
const RENAMED: (&str, &str) = ("pre_mlp_layernorm", "post_attention_layernorm");

/// The attention, the feed-forward block or a norm of a layer: each of its modules, with its
/// shape where it is stored in floating point.
type Part<'a> = BTreeMap<&'a str, Option<&'a [usize]>>;
type Parts<'a> = BTreeMap<&'a str, Part<'a>>;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let Some(draft) = &subject.draft.model else {
        return Ok(());
    };
    let Kind::Mtp(first) = &draft.kind else {
        return Ok(());
    };
    if draft.spec.is_some() || !draft.is_known() {
        return Ok(());
    }
    let comparison = Comparison {
        draft,
        tensors: tensors_of(subject.draft)?,
        theirs: decoder_layers(model_of(subject.target)?, tensors_of(subject.target)?),
    };
    let fault = |mtp: &Mtp| {
        comparison
            .own_fault(mtp)
            .or_else(|| comparison.layer_fault(mtp))
    };
    findings.extend(first.loaded(&draft.sizes).iter().find_map(fault));
    Ok(())
}

fn decoder_layers<'a>(target: &Model, tensors: &'a Tensors) -> Vec<Parts<'a>> {
    let layer = |number| parts(tensors, &target.names.in_layer(number, ""), |_| true);
    let kinds: BTreeSet<Parts> = (0..target.layers).map(layer).collect();
    kinds.into_iter().collect()
}

fn parts<'a>(tensors: &'a Tensors, prefix: &str, is_in: impl Fn(&str) -> bool) -> Parts<'a> {
    let mut parts = Parts::new();
    for (name, info) in tensors.with_prefix(prefix).filter(|(name, _)| is_in(name)) {
        let name = &name[prefix.len()..];
        let weights = [".weight", ".qweight", ".weight_packed"];
        let module = weights.iter().find_map(|end| name.strip_suffix(end));
        if let Some(module) = module.or((!is_companion(name)).then_some(name)) {
            let module = if module == RENAMED.0 {
                RENAMED.1
            } else {
                module
            };
            let part = module.split('.').next().unwrap_or(module);
            parts.entry(part).or_default().insert(module, shape(info));
        }
    }
    parts
}

fn shape(info: &TensorInfo) -> Option<&[usize]> {
    info.dtype.needs_no_scales().then_some(&info.shape)
}

/// A layer may do without an indexer, a gate on its attention, a shared expert or a bias.
fn is_needed(module: &str) -> bool {
    let holds = |words: &[&str]| words.iter().any(|word| module.contains(word));
    (holds(&["_proj", "experts."]) || module.ends_with(".gate"))
        && !holds(&["index", "g_proj", "shared"])
}

struct Comparison<'a> {
    draft: &'a Model,
    tensors: &'a Tensors,
    /// Each kind of layer in the target.
    theirs: Vec<Parts<'a>>,
}

impl Comparison<'_> {
    fn own_fault(&self, mtp: &Mtp) -> Option<Finding> {
        let own = mtp.own_tensors(axis(self.draft.hidden, &[]));
        own.iter().find_map(|expected| {
            let name = &expected.name;
            let Some(info) = self.tensors.get(name).or(self.tensors.packed(name)) else {
                return Some(self.missing("", &[name]));
            };
            let (stored, wanted) = (shape(info)?, expected.shape());
            // The interface rule judges what the projection reads.
            let axes = if *name == self.draft.input_projection() {
                1
            } else {
                2
            };
            let is_wrong = !stored.iter().take(axes).eq(wanted.iter().take(axes));
            is_wrong.then(|| {
                let message = format!(
                    "the draft's `{name}` is {stored:?}, but its config calls for {wanted:?}"
                );
                let help = "use the config that these weights were saved with";
                Finding::new(Code::TensorShape, message, help)
                    .at(self.tensors.label(name, "as stored"))
            })
        })
    }

    fn layer_fault(&self, mtp: &Mtp) -> Option<Finding> {
        let prefix = mtp.layer_prefix();
        let own: Vec<String> = (mtp.norms().into_iter().chain([mtp.projection()]))
            .chain(BESIDE_THE_LAYER.map(|name| format!("{}{name}", mtp.prefix)))
            .collect();
        let is_in_the_layer = |name: &str| !own.iter().any(|module| name.starts_with(module));
        let ours = parts(self.tensors, &prefix, is_in_the_layer);

        // An MTP layer has one residual, with none of the tensors that mix several.
        let is_plain = |part: &&&str| !part.starts_with("hc_") && !part.contains("_res_");
        let is_in_all = |part: &&&str| self.theirs.iter().all(|layer| layer.contains_key(**part));
        let usual = self.theirs.first().into_iter().flat_map(Parts::keys);
        let lost: Vec<&&str> = (usual.filter(is_plain).filter(is_in_all))
            .filter(|part| !ours.contains_key(**part))
            .collect();
        // The kind of its feed-forward block may tell which kind of attention it should have.
        let has_our_parts = |layer: &&Parts| ours.keys().all(|part| layer.contains_key(part));
        let alike: Vec<&Parts> = self.theirs.iter().filter(has_our_parts).collect();
        if alike.is_empty() {
            let parts = some_of(&Vec::from_iter(ours.keys()));
            let how = format!("is made of {parts}, and none of the target's is");
            return Some(self.doubt(&prefix, &how));
        }
        let fault = ours.iter().find_map(|(name, part)| {
            let theirs = alike.iter().map(|layer| &layer[name]);
            self.part_fault(&prefix, name, part, theirs)
        });
        let half = lacking_half(ours.keys().copied());
        fault
            .or_else(|| (!lost.is_empty()).then(|| self.missing(&prefix, &lost)))
            .or_else(|| Some(self.doubt(&prefix, &format!("lacks {}", half?))))
    }

    fn part_fault<'p>(
        &self,
        prefix: &str,
        name: &str,
        ours: &Part,
        theirs: impl Iterator<Item = &'p Part<'p>>,
    ) -> Option<Finding> {
        let has_ours = |theirs: &&Part| {
            ours.iter().all(|(module, shape)| {
                let other = theirs.get(module);
                other.is_some_and(|other| other.zip(*shape).is_none_or(|(a, b)| a == b))
            })
        };
        let Some(nearest) = theirs.filter(has_ours).min_by_key(|theirs| theirs.len()) else {
            let how =
                format!("has a `{name}` with other tensors or shapes than any of the target's");
            return Some(self.doubt(prefix, &how));
        };
        let lost: Vec<&&str> = nearest
            .keys()
            .filter(|module| !ours.contains_key(**module))
            .collect();
        if lost.iter().any(|module| is_needed(module)) {
            return Some(self.missing(prefix, &lost));
        }
        let how = || format!("lacks {}, which the target's have", some_of(&lost));
        (!lost.is_empty()).then(|| self.doubt(prefix, &how()))
    }

    fn missing(&self, prefix: &str, names: &[impl std::fmt::Display]) -> Finding {
        let quoted: Vec<String> = names
            .iter()
            .map(|name| format!("`{prefix}{name}`"))
            .collect();
        let message = format!("the draft lacks {}", some_of(&quoted));
        let help = "export the checkpoint again, or correct a config that promises too much; an \
                    engine would start with random values here";
        let label = self
            .tensors
            .label(&format!("{prefix}{}", names[0]), "absent");
        Finding::new(Code::MissingTensor, message, help).at(label)
    }

    fn doubt(&self, prefix: &str, how: &str) -> Finding {
        let reason = format!("its layer under `{prefix}` {how}");
        unknown_layout(Side::Draft, &reason).at(self.tensors.label(&format!("{prefix}*"), "here"))
    }
}
