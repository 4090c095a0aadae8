//! One side of a pair on one release, and the class that builds it.

use crate::checkpoint::block::Variant;
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::{Checkpoint, Kind, Model};
use crate::engine::models::Models;
use crate::engine::release::Release;

/// Models whose modules the engines build with the same code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// A target, or a STANDALONE draft.
    Whole,
    Eagle,
    Eagle3,
    LatentEagle3,
    /// DFlash, and the drafts that add to its layers.
    Block,
    Assistant,
    DeepSeekMtp,
    Glm4Mtp,
    Qwen3NextMtp,
    Qwen3_5Mtp,
    MimoMtp,
    NemotronMtp,
    StepMtp,
    /// An MTP layer whose class has not been read.
    OtherMtp,
}

const MTP_CLASSES: [(Class, &[&str]); 7] = [
    (
        Class::DeepSeekMtp,
        &[
            "deepseek_v3",
            "deepseek_v32",
            "kimi_k2",
            "glm_moe_dsa",
            "glm5_next",
        ],
    ),
    (Class::Glm4Mtp, &["glm4_moe", "glm4_moe_lite"]),
    (Class::Qwen3NextMtp, &["qwen3_next"]),
    (Class::Qwen3_5Mtp, &["qwen3_5", "qwen3_5_moe"]),
    (Class::MimoMtp, &["mimo"]),
    (Class::NemotronMtp, &["nemotron_h", "nemotron_h_puzzle"]),
    (Class::StepMtp, &["step3p5", "step3p7"]),
];

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub release: &'a Release,
    pub models: Models<'a>,
    pub files: &'a Checkpoint,
    pub model: &'a Model,
    /// The scheme that it is built from.
    pub quantisation: Option<&'a Quantisation>,
}

impl<'a> Subject<'a> {
    /// The target, and then the draft.
    pub fn both(release: &'a Release, models: Models<'a>) -> [Self; 2] {
        [
            (models.target_files, models.target),
            (models.draft_files, models.draft),
        ]
        .map(|(files, model)| Self {
            release,
            models,
            files,
            model,
            quantisation: files.quantisation.as_ref(),
        })
    }

    pub fn class(&self) -> Class {
        match &self.model.kind {
            Kind::Language | Kind::Compiled(_) => Class::Whole,
            Kind::Eagle(_) => Class::Eagle,
            Kind::Eagle3(_) if self.models.is_latent() => Class::LatentEagle3,
            Kind::Eagle3(_) => Class::Eagle3,
            Kind::Dflash(_) => Class::Block,
            Kind::Assistant(_) => Class::Assistant,
            Kind::Mtp(_) => {
                let mut classes = MTP_CLASSES.iter();
                let found = classes.find(|(_, families)| self.is_of(families));
                found.map_or(Class::OtherMtp, |(class, _)| *class)
            }
        }
    }

    pub fn is_of(&self, families: &[&str]) -> bool {
        families.contains(&self.model.family.trim_end_matches("_text"))
    }

    pub fn is_variant(&self, variant: Variant) -> bool {
        let block = self.model.dflash();
        block.is_some_and(|block| block.variant == variant)
    }

    pub fn sets(&self, key: &str) -> bool {
        let config = self.files.config.as_ref();
        config.is_some_and(|config| config.get(key).is_some_and(|value| *value == true))
    }

    /// Whether its scheme is one of these, each by its usual name.
    pub fn has(&self, schemes: &[&str]) -> bool {
        let scheme = self.quantisation.and_then(Quantisation::known);
        scheme.is_some_and(|scheme| schemes.contains(&scheme.names[0]))
    }

    /// Whether ModelOpt's `quant_algo` holds this word.
    pub fn has_algorithm(&self, word: &str) -> bool {
        self.quantisation.is_some_and(|q| q.has_algorithm(word))
    }

    /// Whether an entry of its skip list, as written, is such.
    pub fn skips(&self, is_such: impl Fn(&str) -> bool) -> bool {
        let list = self.quantisation.and_then(|q| q.skipped.as_ref());
        list.is_some_and(|list| list.entries.iter().any(|entry| is_such(entry.text())))
    }

    /// Whether its settings name the only modules to quantise.
    pub fn selects(&self) -> bool {
        self.quantisation.is_some_and(|q| q.selected.is_some())
    }
}
