//! Every tensor that a config calls for is there with its shape, and no other. Engines do not
//! check this: they leave a missing weight random and drop an unknown one.

use std::collections::HashSet;

use super::quantisation::unknown_scheme;
use super::{Skip, Subject, model_of, outline, tensors_of};
use super::{scales, sizes};
use crate::checkpoint::format::Formats;
use crate::checkpoint::quantisation::{is_companion, is_packed};
use crate::checkpoint::spec::Expected;
use crate::checkpoint::{
    Checkpoint, Dtype, Familiarity, Model, T2D, TensorInfo, Tensors, TokenMap, mtp, unknown_layout,
};
use crate::finding::{Code, Finding, Fix, Side};
use crate::pair::Method;
use crate::support::text::{count, some_of};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let target = check_side(subject.target, findings);
    check_side(subject.draft, findings).and(target)
}

pub fn check_side(checkpoint: &Checkpoint, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let inventory = Inventory::of(checkpoint)?;
    let doubt = unknown_scheme(checkpoint, None);
    let is_doubted = doubt.is_some();
    findings.extend(doubt);
    let side = inventory.side;
    let model = inventory.model;
    let tensors = inventory.tensors;
    if model.familiarity == Familiarity::Unknown {
        let reason = format!(
            "its `model_type` is `{}`, so only its config was compared",
            model.family
        );
        findings
            .push(unknown_layout(side, &reason).at(model.sizes.label("model_type", "not known")));
        return Ok(());
    }
    let Some(spec) = model
        .audited_spec()
        .filter(|_| !outline::lacks_every_layer(model, tensors))
    else {
        findings.extend(outline::check(side, model, tensors));
        findings.extend(scales::check(checkpoint));
        return Ok(());
    };

    let expected = spec.tensors();
    let opaque = expected.iter().find(|tensor| inventory.is_opaque(tensor));
    if let Some(tensor) = opaque.filter(|_| !is_doubted) {
        findings.extend(unknown_scheme(checkpoint, Some(&tensor.name)));
    }
    let mut faults = Vec::new();
    let reindex = checkpoint
        .has_an_unlisted_shard
        .then_some(Fix::RebuildIndex { side });
    faults.extend(
        inventory
            .missing(&expected)
            .map(|fault| fault.fixed_by(reindex)),
    );
    faults.extend(
        inventory
            .misshapen(&expected)
            .map(|fault| fault.fixed_by(sizes::fix(checkpoint, &expected))),
    );
    let of_codes = scales::check(checkpoint).or_else(|| inventory.unscaled(&expected));
    faults.extend(of_codes.or_else(|| inventory.mistyped(&expected)));
    if opaque.is_none() {
        faults.extend(inventory.unexplained(&expected));
    }
    // These may call for tensors that we do not know, so no fault is one that we can be sure of.
    let excuse = match (model.familiarity, model.unknown_switches.first()) {
        (Familiarity::OtherClass, _) => Some(format!(
            "its class is {}",
            checkpoint.architecture().unwrap_or("not named")
        )),
        (_, Some((_, key))) => Some(format!("it sets `{key}`")),
        _ if model.quantised && faults.iter().all(|f| f.code == Code::UnexplainedTensor) => {
            Some("it is quantised".to_owned())
        }
        _ => None,
    };
    match faults.first().zip(excuse) {
        Some((fault, excuse)) => {
            let reason = format!("{excuse}, and {}", fault.message);
            findings.push(unknown_layout(side, &reason).at(fault.labels.first().cloned()));
        }
        None => findings.extend(faults),
    }
    findings.extend(inventory.layer_count());
    Ok(())
}

/// For a model that `check` reads in outline and that is about to be run: a tensor that is missing
/// or misshapen, where no other could stand for it. Experts are fused in too many ways to be sure of.
pub fn damage(checkpoint: &Checkpoint) -> Option<Finding> {
    let inventory = Inventory::of(checkpoint).ok()?;
    let model = inventory.model;
    let is_described = !model.is_audited_by_tensor && model.unsupported.is_empty();
    let mut expected = model.spec.as_ref().filter(|_| is_described)?.tensors();
    let strange = inventory.unexplained(&expected);
    if strange
        .iter()
        .any(|fault| fault.code == Code::UnexplainedTensor)
    {
        return None;
    }
    expected.retain(|tensor| tensor.axes.len() < 3 || !tensor.name.contains(".experts."));
    inventory
        .missing(&expected)
        .or_else(|| inventory.misshapen(&expected))
}

struct Inventory<'a> {
    has_a_foreign_scheme: bool,
    side: Side,
    model: &'a Model,
    tensors: &'a Tensors,
    formats: Formats<'a>,
}

impl<'a> Inventory<'a> {
    fn of(checkpoint: &'a Checkpoint) -> Result<Self, Skip> {
        let quantisation = checkpoint.quantisation.as_ref();
        let tensors = tensors_of(checkpoint)?;
        Ok(Self {
            side: checkpoint.side,
            tensors,
            formats: Formats {
                tensors,
                packings: quantisation.map(|own| own.packings()),
            },
            model: model_of(checkpoint)?,
            has_a_foreign_scheme: quantisation.is_some_and(|own| !own.has_known_tensors()),
        })
    }

    /// Whether a foreign scheme keeps this matrix neither plain nor as a weight and a scale.
    fn is_opaque(&self, tensor: &Expected) -> bool {
        let tensors = self.tensors;
        let name = &*tensor.name;
        let Some(module) = name
            .strip_suffix("weight")
            .filter(|_| self.has_a_foreign_scheme)
        else {
            return false;
        };
        let is_understood = match tensors.get(name) {
            Some(info) if info.dtype.needs_no_scales() => true,
            Some(info) => {
                tensors.has_scale(name) && (is_packed(info.dtype) || info.shape == tensor.shape())
            }
            None => tensors.packed(name).is_some() && tensors.has_scale(name),
        };
        let mut parts = tensors
            .with_prefix(module)
            .filter(|(part, _)| !part.ends_with(".bias"));
        tensor.axes.len() > 1 && !is_understood && parts.next().is_some()
    }

    /// Only a quantised model may have its weights packed, and their shapes are then the scheme's.
    fn is_packed(&self, tensor: &Expected) -> bool {
        let in_place = self.tensors.get(&tensor.name).is_some_and(|info| {
            // Signed bytes may hold one code each, or two.
            let is_read = || {
                self.formats
                    .packings
                    .into_iter()
                    .flatten()
                    .any(|own| own.dtype == Dtype::I8)
            };
            is_packed(info.dtype) || (info.dtype == Dtype::I8 && is_read())
        });
        self.model.quantised
            && (in_place || self.tensors.packed(&tensor.name).is_some() || self.is_opaque(tensor))
    }

    fn present<'e>(
        &self,
        expected: &'e [Expected],
    ) -> impl Iterator<Item = (&'e Expected, &TensorInfo)> {
        let plain = expected.iter().filter(|tensor| !self.is_packed(tensor));
        plain.filter_map(|tensor| Some((tensor, self.tensors.get(&tensor.name)?)))
    }

    fn missing(&self, expected: &[Expected]) -> Option<Finding> {
        let is_missing = |tensor: &&Expected| {
            tensor.required && self.tensors.get(&tensor.name).is_none() && !self.is_packed(tensor)
        };
        let missing: Vec<&Expected> = expected.iter().filter(is_missing).collect();
        let first = missing.first()?;
        let names: Vec<String> = missing.iter().map(|t| format!("`{}`", t.name)).collect();
        let message = format!("the {} lacks {}", self.side, some_of(&names));
        let help = "export the checkpoint again, or correct a config that promises too much; an \
                    engine would start with random values here";
        let text = format!("absent; expected with shape {:?}", first.shape());
        Some(
            Finding::new(Code::MissingTensor, message, help)
                .at(self.tensors.label(&first.name, text)),
        )
    }

    /// Of its floats, or of those that its codes stand for, if a format reads them.
    fn other_shape(&self, tensor: &Expected) -> Option<Vec<usize>> {
        if !self.is_packed(tensor) {
            let shape = &self.tensors.get(&tensor.name)?.shape;
            return (*shape != tensor.shape()).then(|| shape.clone());
        }
        let wanted = tensor.shape_by_output();
        self.formats.expected(tensor).err()?;
        let shape = self.formats.shape(&tensor.name, &wanted)?;
        (shape != wanted && !tensor.is_by_input).then_some(shape)
    }

    fn misshapen(&self, expected: &[Expected]) -> Option<Finding> {
        let fc = self.model.input_projection();
        let is_wrong = |(tensor, shape): &(&Expected, Vec<usize>)| match shape[..] {
            // The interface rule judges what `fc` reads.
            [rows, _] if tensor.name == fc => rows != tensor.axes[0].size,
            _ => true,
        };
        let others = expected
            .iter()
            .filter_map(|own| Some((own, self.other_shape(own)?)));
        let wrong: Vec<_> = others.filter(is_wrong).collect();
        let (tensor, shape) = wrong.first()?;

        let axes = tensor.axes.iter().zip(shape);
        let differing = axes.filter(|(axis, size)| axis.size != **size);
        let mut keys: Vec<&str> = differing.flat_map(|(axis, _)| axis.keys).copied().collect();
        keys.dedup();
        let mut message = format!(
            "the {}'s `{}` is {:?}, but its config calls for {:?}",
            self.side,
            tensor.name,
            shape,
            tensor.shape()
        );
        if let Some(heads) = self.model.heads().filter(|_| keys.contains(&"head_dim")) {
            message += &format!(
                ", with {} heads and a `head_dim` of {}",
                heads.queries, heads.size
            );
            let stored = shape
                .get(usize::from(tensor.name.contains("o_proj")))
                .copied()
                .unwrap_or(1);
            if ["q_proj", "o_proj"]
                .iter()
                .any(|name| tensor.name.contains(name))
                && stored % heads.queries == 0
            {
                message += &format!(" where the weights have {}", stored / heads.queries);
            }
        }
        if wrong.len() > 1 {
            message += &format!("; {} more are also wrong", wrong.len() - 1);
        }
        let help = match &keys[..] {
            [] => "use the config that these weights were saved with".to_owned(),
            keys => format!("make `{}` agree with the weights", keys.join("` and `")),
        };
        let label = self.tensors.label(&tensor.name, "as stored");
        let mut finding = Finding::new(Code::TensorShape, message, help).at(label);
        let labels = keys
            .iter()
            .map(|key| self.model.sizes.label(key, "as configured"));
        finding.labels.extend(labels.flatten());
        Some(finding)
    }

    fn mistyped(&self, expected: &[Expected]) -> Option<Finding> {
        let is_wrong = |(tensor, info): &(&Expected, &TensorInfo)| {
            let is_scaled = self.model.quantised && self.tensors.has_scale(&tensor.name);
            !info.dtype.needs_no_scales() && !is_scaled && !tensor.holds_token_ids
        };
        let (tensor, info) = self.present(expected).find(is_wrong)?;
        let lack = if self.model.quantised {
            "it has no scale"
        } else {
            "its config declares no quantisation"
        };
        let message = format!(
            "the {}'s `{}` is stored as {}, and {lack}",
            self.side, tensor.name, info.dtype
        );
        let help =
            "export it as floating point, or restore its scale and the `quantization_config`";
        let label = self.tensors.label(&tensor.name, "as stored");
        Some(Finding::new(Code::TensorDtype, message, help).at(label))
    }

    fn unscaled(&self, expected: &[Expected]) -> Option<Finding> {
        let tensor = expected.iter().find(|t| {
            self.is_packed(t) && !self.tensors.has_scale(&t.name) && !self.is_opaque(t)
        })?;
        let message = format!(
            "the {}'s `{}` is packed, and has no scale",
            self.side, tensor.name
        );
        let label = self.tensors.label(&tensor.name, "cannot be unpacked");
        Some(Finding::new(Code::TensorDtype, message, "export the checkpoint again").at(label))
    }

    fn unexplained(&self, expected: &[Expected]) -> Vec<Finding> {
        let known: HashSet<&str> = expected.iter().map(|tensor| &*tensor.name).collect();
        let model = self.model;
        let d2t = TokenMap::d2t_name(self.tensors);
        let is_explained = |name: &str| {
            known.contains(name)
                // Loaders pass over every name that holds `t2d`.
                || (model.draft_vocab().is_some() && (name == d2t || name.contains(T2D)))
                || (model.quantised && is_companion(name))
                // GPTQ saves a bias of zeros for every module, which loaders pass over.
                || name.strip_suffix("bias").is_some_and(|m| self.tensors.packed(&format!("{m}weight")).is_some())
                || (!model.is_head() && mtp::owns(model, name))
                // The stages of a DSpark draft inside its target have parts that are not run.
                || model.dflash().is_some_and(|draft| draft.is_in_its_target)
                // Older exports saved RoPE's tables, which every loader works out again.
                || name.contains("rotary_emb.")
                // Sparse attention's indexer picks keys, and leaves the layer's interface alone.
                || (model.method() == Method::Nextn && name.contains(".indexer."))
        };
        let is_strange = |name: &&String| !is_explained(name);
        let in_layers = self.model.names.top("layers.");
        let strange = self.tensors.by_name.keys().filter(is_strange);
        let (changes_result, beside): (Vec<&String>, Vec<&String>) =
            strange.partition(|name| self.model.is_head() || name.starts_with(&in_layers));

        let finding = |code, names: &[&String], help: &str| {
            let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
            let message = format!(
                "the {} has {} that its config does not explain: {}",
                self.side,
                count(names.len(), "tensor"),
                some_of(&quoted)
            );
            let label = self.tensors.label(names.first()?, "nothing reads this");
            Some(Finding::new(code, message, help).at(label))
        };
        let restore = "if the model was trained with it, restore the config key that calls for \
                       it, or an engine will drop it without a word; otherwise remove it";
        let ignore = "nothing to do if it serves another task, such as a reward head";
        [
            finding(Code::UnexplainedTensor, &changes_result, restore),
            finding(Code::UnusedTensor, &beside, ignore),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn layer_count(&self) -> Option<Finding> {
        let layers = self.model.layers;
        self.model.eagle3().filter(|head| head.layers != layers)?;
        let message = format!(
            "the {} has one layer, but its config counts {layers}",
            self.side
        );
        let help = "set `num_hidden_layers` to 1; an engine may build them all, or refuse";
        let label = self.model.sizes.label("num_hidden_layers", "as configured");
        let fix = self.model.sizes.set("num_hidden_layers", 1);
        Some(
            Finding::new(Code::LayerCount, message, help)
                .at(label)
                .fixed_by([fix]),
        )
    }
}
