//! A model's modules are stored as the quantisation that covers them says. An MTP layer is often
//! left in floating point and out of the list of exceptions.

use super::{Skip, Subject, not_portable};
use crate::checkpoint::quantisation::{Quantisation, is_companion};
use crate::checkpoint::{Checkpoint, families};
use crate::engine::{EngineId, Release};
use crate::finding::{Code, Finding};
use crate::support::text::some_of;

/// With an engine named, its own rule says what comes of this.
pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let is_a_head = subject
        .draft
        .model
        .as_ref()
        .is_some_and(|model| model.is_head());
    let floats = FloatModules::of(subject.draft)
        .filter(|_| is_a_head && subject.pair.intent.engine.is_none());
    let Some(floats) = floats else { return Ok(()) };
    let on = |product: EngineId| {
        let release = product.newest();
        floats.finding(Code::UnlistedModules, &release, &floats.unlisted(&release))
    };
    findings.extend(match EngineId::ALL.map(on) {
        [Some(_), Some(finding)] => Some(Finding {
            message: format!("{}, and so does SGLang", finding.message),
            ..finding
        }),
        [one, other] => one.or(other).map(not_portable),
    });
    Ok(())
}

/// The linear modules that a quantised model stores in floating point.
pub struct FloatModules<'a> {
    files: &'a Checkpoint,
    pub quantisation: &'a Quantisation,
    pub modules: Vec<&'a str>,
    /// Whether nothing at all is stored quantised.
    pub is_all: bool,
}

impl<'a> FloatModules<'a> {
    /// Engines rename the modules of a whole model in ways of their own, so one is judged only
    /// where its layers are known and none of it is quantised.
    pub fn of(files: &'a Checkpoint) -> Option<Self> {
        let quantisation = files.quantisation.as_ref().filter(|q| q.is_blanket())?;
        let (tensors, model) = (files.tensors.as_ref()?, files.model.as_ref()?);
        let is_all = tensors.by_name.iter().all(|(name, t)| {
            !is_companion(name) && (t.dtype.is_float() || !name.ends_with(".weight"))
        });
        let is_judged =
            is_all && quantisation.is_for_weights() && families::is_dense(&model.family);
        if !model.is_head() && !is_judged {
            return None;
        }
        let is_linear = |module: &&str| {
            let in_layer = module.contains(".self_attn.") || module.contains(".mlp.");
            in_layer && module.contains("_proj") && !module.contains(".indexer.")
        };
        // compressed-tensors may keep a weight in floating point beside its scale.
        let plain = (tensors.by_name.iter()).filter(|(name, t)| {
            t.dtype.is_float() && t.shape.len() > 1 && !tensors.has_scale(name)
        });
        let modules = plain.filter_map(|(name, _)| {
            name.strip_suffix(".weight")
                .or(name.ends_with("_proj").then_some(name))
        });
        Some(Self {
            files,
            quantisation,
            modules: modules.filter(is_linear).collect(),
            is_all,
        })
    }

    pub fn unlisted(&self, release: &Release) -> Vec<&'a str> {
        let list = release.skip_list(self.quantisation);
        (self
            .modules
            .iter()
            .copied()
            .filter(|module| list.quantises(module)))
        .collect()
    }

    pub fn finding(&self, code: Code, release: &Release, modules: &[&str]) -> Option<Finding> {
        let (files, list) = (self.files, release.skip_list(self.quantisation));
        let tensors = files.tensors.as_ref()?;
        let (name, info) = tensors.with_prefix(modules.first()?).next()?;
        let message = format!(
            "the {} stores {} as {}, but `{}` does not cover them, so {release} takes them for {}",
            files.side,
            some_of(modules),
            info.dtype,
            list.key(),
            self.quantisation.scheme
        );
        let help = match self.is_all && !files.is_inside_a_model {
            true => {
                "remove the `quantization_config`: none of these weights is quantised".to_owned()
            }
            false => list.advice(),
        };
        let finding =
            Finding::new(code, message, help).at(self.quantisation.label(Some(list.key())));
        Some(finding.at(tensors.label(name, "as stored")))
    }
}

/// For a scheme that no engine is known to have, or that stores the weight `opaque` in its own way.
pub fn unknown_scheme(checkpoint: &Checkpoint, opaque: Option<&str>) -> Option<Finding> {
    let quantisation = checkpoint.quantisation.as_ref()?;
    let (side, scheme) = (checkpoint.side, &quantisation.scheme);
    let unknown = match opaque {
        Some(weight) => {
            format!("whose way of storing `{weight}` and its like draftlock does not know")
        }
        // The target's own MTP layer has been spoken for.
        None if quantisation.is_known() || checkpoint.is_inside_a_model => return None,
        None => "which draftlock does not know".to_owned(),
    };
    let message = format!("the {side} is quantised with `{scheme:.40}`, {unknown}");
    let help = "test the pair on its engine with `--server`, and accept this code with `[[allow]]`";
    Some(Finding::new(Code::UnknownQuantisation, message, help).at(quantisation.label(None)))
}
