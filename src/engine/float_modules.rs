//! The modules of a quantised model that are stored in floating point, and that an engine would
//! build quantised.

use super::release::Release;
use crate::checkpoint::quantisation::{Quantisation, is_companion};
use crate::checkpoint::skip_list::SkipList;
use crate::checkpoint::{Checkpoint, family};
use crate::finding::{Code, Finding};
use crate::support::text::some_of;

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
        let tensors = files.tensors.as_ref()?;
        let model = files.model.as_ref()?;
        let is_all = tensors.by_name.iter().all(|(name, t)| {
            !is_companion(name) && (t.dtype.is_float() || !name.ends_with(".weight"))
        });
        let is_judged = is_all && quantisation.is_for_weights() && family::is_dense(&model.family);
        if !model.is_head() && !is_judged {
            return None;
        }
        let is_linear = |module: &&str| {
            let in_layer = module.contains(".self_attn.") || module.contains(".mlp.");
            in_layer && module.contains("_proj") && !module.contains(".indexer.")
        };
        // compressed-tensors may keep a weight in floating point beside its scale.
        let plain = tensors.by_name.iter().filter(|(name, t)| {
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

    pub fn unlisted(&self, list: &SkipList) -> Vec<&'a str> {
        let modules = self.modules.iter().copied();
        modules.filter(|module| list.quantises(module)).collect()
    }

    /// Says that `release`, which reads `list`, takes `modules` for quantised.
    pub fn finding(
        &self,
        code: Code,
        release: &Release,
        list: &SkipList,
        modules: &[&str],
    ) -> Option<Finding> {
        let files = self.files;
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
        let is_needless = self.is_all && !files.is_inside_a_model;
        let help = if is_needless {
            "remove the `quantization_config`: none of these weights is quantised".to_owned()
        } else {
            list.advice()
        };
        let finding =
            Finding::new(code, message, help).at(self.quantisation.label(Some(list.key())));
        let fix = self.quantisation.removal().filter(|_| is_needless);
        Some(finding.at(tensors.label(name, "as stored")).fixed_by(fix))
    }
}
