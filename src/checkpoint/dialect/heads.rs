//! The keys that each producer uses for EAGLE and EAGLE3.

use super::files::Dialect;
use crate::checkpoint::{
    DefaultTaps, Eagle, MASK_HIDDEN, MASK_TOKEN_KEYS, Names, Norm, Section, Switch, TapHead,
    TapList,
};
use crate::finding::Finding;

/// Each key for taps, the one in force first, and whether its ids name the outputs of layers.
const TAP_KEYS: [(&str, bool); 7] = [
    (TapList::TOP, false),
    (TapList::NESTED, true),
    ("dflash_config.target_layer_ids", true),
    ("target_layer_ids", true),
    ("aux_hidden_state_layer_ids", false),
    ("dflash_config.layer_ids", false),
    ("eagle_config.layer_ids", false),
];

const NORM_KEYS: [(&str, Norm); 6] = [
    ("norm_before_residual", Norm::BeforeResidual),
    ("norm_before_fc", Norm::BeforeFc),
    ("fc_norm", Norm::PerTap),
    ("use_aux_norm", Norm::PerTap),
    ("norm_output", Norm::Output),
    ("return_hidden_post_norm", Norm::Output),
];

/// Those of a head's own that are read here or by an engine's rules, or that only restate its
/// tensors.
pub(super) const KEYS: &str = "draft_vocab_size fusion_bias hot_vocab_size next_layer_regular \
    num_aux_hidden_states num_aux_layers num_depths para_num parallel_draft_heads_num_layers \
    parallel_drafting pard_token target_hidden_size use_aux_hidden_state \
    use_input_layernorm_in_first_layer use_last_layernorm down_sample_ratio down_sample_ratio_min";

pub(super) fn names_taps(key: &str) -> bool {
    let mut known = TAP_KEYS.iter();
    known.any(|(path, _)| path.rsplit('.').next() == Some(key))
}

impl Dialect<'_> {
    /// Whether a switch is on at the top level, and inside `eagle_config`.
    fn places(&self, key: &str) -> Result<[Option<bool>; 2], Finding> {
        let nested = self
            .files
            .config
            .section("eagle_config")
            .map(|s| s.flag(key));
        Ok([self.files.config.flag(key)?, nested.transpose()?.flatten()])
    }

    pub(super) fn eagle(&self) -> Result<Eagle, Finding> {
        let is_on = |key| Ok::<_, Finding>(self.places(key)?.contains(&Some(true)));
        let stated = self
            .files
            .config
            .flag("fusion_bias")?
            .or(self.sizes.flag("bias")?);
        let is_the_authors =
            self.files.config.get("eagle_config").is_none() && self.sizes.is_root();
        Ok(Eagle {
            implies_fc_bias: stated.is_none() && is_the_authors,
            // SGLang loads a bias that is there, whatever the config says.
            fc_bias: stated == Some(true) || self.has(&self.names.top("fc.bias")),
            first_norm: is_on("use_input_layernorm_in_first_layer")?,
            last_norm: is_on("use_last_layernorm")?,
        })
    }

    pub(super) fn eagle3(
        &self,
        hidden: usize,
        layers: usize,
        vocab: usize,
    ) -> Result<TapHead, Finding> {
        let mut head = self.tap_head(hidden, vocab, DefaultTaps::Eagle3)?;
        // One of the authors' heads gives its target's depth; `midlayer` can only be one layer.
        let is_single = self.names.midlayer && self.stored_layers().is_none();
        head.layers = if is_single { 1 } else { layers };
        head.fc_bias = self.files.config.flag("bias")?.unwrap_or(false);
        head.is_parallel = self.is_parallel()?;
        if self.places("use_aux_hidden_state")?.contains(&Some(false)) {
            (head.tap_lists, head.default_taps) = (Vec::new(), DefaultTaps::None);
        }
        for (key, norm) in NORM_KEYS {
            let [at_top, in_eagle_config] = self.places(key)?.map(|value| value == Some(true));
            let place = at_top.then(|| self.files.config.clone()).or(self
                .files
                .config
                .section("eagle_config")
                .filter(|_| in_eagle_config));
            head.switches.extend(place.map(|section| Switch {
                norm,
                key,
                at_top,
                label: section.label(key, "turned on here"),
            }));
        }
        Ok(head)
    }

    pub(super) fn tap_head(
        &self,
        hidden: usize,
        vocab: usize,
        default_taps: DefaultTaps,
    ) -> Result<TapHead, Finding> {
        let mut tap_lists = Vec::new();
        for (key, names_outputs) in TAP_KEYS {
            let (section, last) = match key.split_once('.') {
                Some((outer, last)) => (self.files.config.section(outer), last),
                None => (Some(self.files.config.clone()), key),
            };
            let Some(section) = section else { continue };
            let written = section.whole_numbers(last)?.unwrap_or_default();
            if !written.is_empty() {
                tap_lists.push(TapList {
                    key,
                    written,
                    names_outputs,
                    label: section.label(last, "the taps are named here"),
                });
            }
        }
        let draft_vocab = self.files.config.count("draft_vocab_size")?;
        Ok(TapHead {
            draft_vocab: draft_vocab.unwrap_or(vocab),
            own_head: draft_vocab.is_some_and(|rows| rows != vocab) || self.has(Names::HEAD),
            target_hidden_size: self
                .files
                .config
                .count("target_hidden_size")?
                .unwrap_or(hidden),
            tap_lists,
            default_taps,
            layers: 1,
            fc_bias: false,
            is_parallel: false,
            switches: Vec::new(),
        })
    }

    /// Whether `eagle3` reads this key, in this place.
    pub(super) fn is_a_norm_switch(&self, section: &Section, key: &str) -> bool {
        let is_in_place = section.is_root() || section.path_to(key).starts_with("eagle_config.");
        is_in_place && NORM_KEYS.iter().any(|(known, _)| *known == key)
    }

    /// The config's signs count too, so that a lost `mask_hidden` is missed.
    fn is_parallel(&self) -> Result<bool, Finding> {
        let config = self.files.config;
        let [_, tokens @ ..] = MASK_TOKEN_KEYS;
        Ok(self.has(MASK_HIDDEN)
            || config.flag("parallel_drafting")? == Some(true)
            || config.text("speculators_model_type") == Some("peagle")
            || self.files.architecture == Some("PEagleDraftModel")
            || tokens.iter().any(|key| config.get(key).is_some()))
    }
}
