//! The draft's modules are stored as the quantisation that covers them says. An MTP layer is often
//! left in floating point and out of the list of exceptions.

use super::{Skip, Subject};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::quantisation::{Quantisation, is_float};
use crate::finding::{Code, Finding};
use crate::support::text::some_of;

/// Schemes that apply to every linear module but those that they list.
const BLANKET_SCHEMES: [&str; 5] = ["fp8", "modelopt", "compressed-tensors", "awq", "gptq"];

/// With an engine named, its own rule says what comes of this.
pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let floats = FloatModules::of(subject.draft).filter(|_| subject.pair.intent.engine.is_none());
    let finding = floats
        .and_then(|floats| floats.finding(Code::UnlistedModules, "the config", &floats.unlisted()));
    findings.extend(finding);
    Ok(())
}

/// The linear modules that a quantised draft stores in floating point.
pub struct FloatModules<'a> {
    draft: &'a Checkpoint,
    pub quantisation: &'a Quantisation,
    pub modules: Vec<&'a str>,
}

impl<'a> FloatModules<'a> {
    pub fn of(draft: &'a Checkpoint) -> Option<Self> {
        let quantisation = draft
            .quantisation
            .as_ref()
            .filter(|q| BLANKET_SCHEMES.contains(&&*q.scheme))?;
        let tensors = draft.tensors.as_ref()?;
        draft.model.as_ref().filter(|model| model.is_head())?;
        let is_linear = |module: &&str| {
            let in_layer = module.contains(".self_attn.") || module.contains(".mlp.");
            in_layer && module.contains("_proj") && !module.contains(".indexer.")
        };
        // compressed-tensors may keep a weight in floating point beside its scale.
        let plain = (tensors.by_name.iter())
            .filter(|(name, t)| is_float(t.dtype) && t.shape.len() > 1 && !tensors.has_scale(name));
        let modules = plain.filter_map(|(name, _)| {
            name.strip_suffix(".weight")
                .or(name.ends_with("_proj").then_some(name))
        });
        Some(Self {
            draft,
            quantisation,
            modules: modules.filter(is_linear).collect(),
        })
    }

    pub fn unlisted(&self) -> Vec<&'a str> {
        let covered = self
            .modules
            .iter()
            .filter(|module| self.quantisation.covers(module));
        covered.copied().collect()
    }

    pub fn finding(&self, code: Code, who: &str, modules: &[&str]) -> Option<Finding> {
        let (
            tensors,
            Quantisation {
                scheme, skip_key, ..
            },
        ) = (self.draft.tensors.as_ref()?, self.quantisation);
        let (name, info) = tensors.with_prefix(modules.first()?).next()?;
        let message = format!(
            "the draft stores {} as {}, but `{skip_key}` does not cover them, so {who} takes \
             them for {scheme}",
            some_of(modules),
            info.dtype
        );
        let help =
            format!("add them to `{skip_key}`, best with a pattern that covers the whole layer");
        let finding = Finding::new(code, message, help).at(self.quantisation.label.clone());
        Some(finding.at(tensors.label(name, "as stored")))
    }
}
