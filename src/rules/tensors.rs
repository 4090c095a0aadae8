//! Every tensor that a config calls for is there with its shape, and no other. Engines do not
//! check this: they leave a missing weight random and drop an unknown one.

use std::collections::HashSet;

use safetensors::Dtype;

use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::layout::{self, Expected};
use crate::checkpoint::{Checkpoint, D2T, Model, T2D, TensorInfo, Tensors};
use crate::finding::{Code, Finding, Side};
use crate::support::text::{count, some_of};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let target = check_side(subject.target, findings);
    check_side(subject.draft, findings).and(target)
}

pub fn check_side(checkpoint: &Checkpoint, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let inventory = Inventory {
        side: checkpoint.side,
        tensors: tensors_of(checkpoint)?,
        model: model_of(checkpoint)?,
    };
    let Some(block) = (inventory.model.block.as_ref()).filter(|_| !inventory.model.quantised)
    else {
        findings.push(inventory.unknown());
        return Ok(());
    };
    let expected = layout::expected(inventory.model, block);
    findings.extend(inventory.missing(&expected));
    findings.extend(inventory.misshapen(&expected));
    findings.extend(inventory.mistyped(&expected));
    findings.extend(inventory.unexplained(&expected));
    findings.extend(inventory.layer_count());
    Ok(())
}

struct Inventory<'a> {
    side: Side,
    model: &'a Model,
    tensors: &'a Tensors,
}

impl Inventory<'_> {
    fn unknown(&self) -> Finding {
        let sizes = &self.model.sizes;
        let (key, why) = match self.model.block {
            Some(_) => ("quantization_config", "they are quantised".to_owned()),
            None => {
                let family = sizes.text("model_type").unwrap_or("absent");
                ("model_type", format!("its `model_type` is {family}"))
            }
        };
        Finding::new(
            Code::UnknownArchitecture,
            format!("the {}'s tensors cannot be accounted for: {why}", self.side),
            "the rest of the audit went by its config; measure this pair on its engine",
        )
        .at(sizes.label(key, "not known"))
    }

    fn present<'e>(
        &self,
        expected: &'e [Expected],
    ) -> impl Iterator<Item = (&'e Expected, &TensorInfo)> {
        (expected.iter()).filter_map(|tensor| Some((tensor, self.tensors.get(&tensor.name)?)))
    }

    fn missing(&self, expected: &[Expected]) -> Option<Finding> {
        let is_missing =
            |tensor: &&Expected| tensor.required && self.tensors.get(&tensor.name).is_none();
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

    fn misshapen(&self, expected: &[Expected]) -> Option<Finding> {
        let fc = self.model.names.fc();
        let is_wrong = |(tensor, info): &(&Expected, &TensorInfo)| match info.shape[..] {
            // The interface rule judges what `fc` takes in.
            [rows, _] if tensor.name == fc => rows != tensor.axes[0].size,
            _ => info.shape != tensor.shape(),
        };
        let wrong: Vec<_> = self.present(expected).filter(is_wrong).collect();
        let (tensor, info) = wrong.first()?;

        let axes = tensor.axes.iter().zip(&info.shape);
        let differing = axes.filter(|(axis, size)| axis.size != **size);
        let mut keys: Vec<&str> = differing.flat_map(|(axis, _)| axis.keys).copied().collect();
        keys.dedup();
        let mut message = format!(
            "the {}'s `{}` is {:?}, but its config calls for {:?}",
            self.side,
            tensor.name,
            info.shape,
            tensor.shape()
        );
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
        let floats = [Dtype::BF16, Dtype::F16, Dtype::F32, Dtype::F64];
        let (tensor, info) = (self.present(expected)).find(|(_, i)| !floats.contains(&i.dtype))?;
        let message = format!(
            "the {}'s `{}` is stored as {}, and its config declares no quantisation",
            self.side, tensor.name, info.dtype
        );
        let help = "export it as floating point, or restore the `quantization_config`";
        let label = self.tensors.label(&tensor.name, "as stored");
        Some(Finding::new(Code::TensorDtype, message, help).at(label))
    }

    fn unexplained(&self, expected: &[Expected]) -> Vec<Finding> {
        let known: HashSet<&str> = expected.iter().map(|tensor| &*tensor.name).collect();
        let is_map = |name: &str| self.model.eagle3().is_some() && [D2T, T2D].contains(&name);
        // Older exports saved RoPE's tables, which every loader works out again.
        let is_strange = |name: &&String| {
            !known.contains(&***name) && !is_map(name) && !name.contains("rotary_emb.")
        };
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
        let layers = self
            .model
            .eagle3()
            .map(|_| self.model.layers)
            .filter(|n| *n != 1)?;
        let message = format!(
            "the {} has one layer, but its config counts {layers}",
            self.side
        );
        let help = "set `num_hidden_layers` to 1; an engine may build them all, or refuse";
        let label = self.model.sizes.label("num_hidden_layers", "as configured");
        Some(Finding::new(Code::LayerCount, message, help).at(label))
    }
}
