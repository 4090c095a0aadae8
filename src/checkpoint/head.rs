//! What is particular to each kind of head.

use super::json::Section;
use crate::finding::{Fix, Label};
use crate::pair::TreeShape;

/// What a P-EAGLE head reads in place of the target's states, for each token after its first.
pub const MASK_HIDDEN: &str = "mask_hidden";
/// Each names the token that it reads there: in speculators, in PARD, and in the authors' heads.
pub const MASK_TOKEN_KEYS: [&str; 3] = ["mask_token_id", "pard_token", "ptd_token_id"];

/// A head that reads states from inside the target: EAGLE3 or DFlash.
#[derive(Clone, Debug)]
pub struct TapHead {
    /// Rows of the output head.
    pub draft_vocab: usize,
    /// False where the head borrows the target's.
    pub own_head: bool,
    /// The size of one tap, by the config.
    pub target_hidden_size: usize,
    /// Each list of taps in the config, the one in force first.
    pub tap_lists: Vec<TapList>,
    pub default_taps: DefaultTaps,
    /// Layers in the weights, where the config's count is not to be believed.
    pub layers: usize,
    pub fc_bias: bool,
    /// Whether it is a P-EAGLE head, which drafts a chain in one pass.
    pub is_parallel: bool,
    /// The switches that are on.
    pub switches: Vec<Switch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultTaps {
    Eagle3,
    /// DFlash spreads as many as it has layers.
    Spread(usize),
    /// `use_aux_hidden_state: false`: the head reads the final state, and has no `fc`.
    None,
}

/// A variant of the EAGLE3 forward pass, and where the config turns it on.
#[derive(Clone, Debug)]
pub struct Switch {
    pub norm: Norm,
    pub key: &'static str,
    /// False where it is on only inside `eagle_config`.
    pub at_top: bool,
    pub label: Option<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    BeforeResidual,
    BeforeFc,
    PerTap,
    Output,
}

#[derive(Clone, Debug)]
pub struct TapList {
    /// With the object that it is in, such as `eagle_config.layer_ids`.
    pub key: &'static str,
    pub written: Vec<i64>,
    /// Whether the key's ids name the outputs of layers, each one less than its tap.
    pub names_outputs: bool,
    pub label: Option<Label>,
}

/// A Mobilint bundle: a target and its EAGLE3 draft, compiled together for an NPU.
#[derive(Clone, Debug)]
pub struct Bundle {
    pub draft_vocab: usize,
    pub tree: TreeShape,
    pub budget_label: Option<Label>,
}

impl Norm {
    pub const ALL: [Self; 4] = [
        Self::BeforeResidual,
        Self::BeforeFc,
        Self::PerTap,
        Self::Output,
    ];

    pub fn usual_key(self) -> &'static str {
        match self {
            Self::BeforeResidual => "norm_before_residual",
            Self::BeforeFc => "norm_before_fc",
            Self::PerTap => "fc_norm",
            Self::Output => "norm_output",
        }
    }
}

impl Switch {
    /// The norm that this switch puts before `fc`: on all the taps, or on the one with this number.
    pub fn module(&self, tap: usize) -> String {
        let older = ["low", "mid", "high"].get(tap);
        match older.filter(|_| self.key != self.norm.usual_key()) {
            _ if self.norm == Norm::BeforeFc => "input_norm".to_owned(),
            Some(place) => format!("aux_norm_{place}"),
            None => format!("fc_norm.{tap}"),
        }
    }

    /// What turns it on under its usual key at the top level of `config`, where every engine that
    /// has it looks.
    pub fn to_its_usual_place(&self, config: &Section, root: &str, taps: usize) -> Vec<Fix> {
        let key = self.norm.usual_key();
        let usual = Self {
            key,
            ..self.clone()
        };
        let mut fixes = vec![config.set(key, true)];
        if !self.at_top {
            fixes.push(config.unset(&format!("eagle_config.{}", self.key)));
        } else if self.key != key {
            fixes.push(config.unset(self.key));
        }
        if self.tensor() != usual.tensor() {
            let prefix = |switch: &Self, tap| format!("{root}{}.", switch.module(tap));
            fixes.extend(
                (0..taps).map(|tap| Fix::rename_tensors(prefix(self, tap), prefix(&usual, tap))),
            );
        }
        fixes
    }

    /// The first tensor that only this switch calls for.
    pub fn tensor(&self) -> Option<String> {
        let has_one = matches!(self.norm, Norm::BeforeFc | Norm::PerTap);
        has_one.then(|| format!("{}.weight", self.module(0)))
    }
}

impl TapList {
    pub const TOP: &str = "eagle_aux_hidden_state_layer_ids";
    pub const NESTED: &str = "eagle_config.eagle_aux_hidden_state_layer_ids";

    pub fn shifted(&self, by: i64) -> Vec<i64> {
        self.written.iter().map(|id| id + by).collect()
    }

    /// No layer has the number that counts the layers, so a list that ends there names taps.
    pub fn taps(&self, target_layers: usize) -> Vec<i64> {
        let ends_at_the_top = self.written.iter().max() == Some(&(target_layers as i64));
        self.shifted((self.names_outputs && !ends_at_the_top).into())
    }
}

impl DefaultTaps {
    pub fn on(self, target_layers: usize) -> Vec<i64> {
        let layers = target_layers as i64;
        match self {
            Self::Eagle3 => vec![2, layers / 2, layers - 3],
            Self::Spread(1) => vec![layers / 2 + 1],
            Self::Spread(count) => {
                let stride = (layers - 4) as f64 / (count - 1) as f64;
                let tap = |index: usize| (1.0 + index as f64 * stride).round_ties_even() as i64 + 1;
                (0..count).map(tap).collect()
            }
            Self::None => Vec::new(),
        }
    }
}

impl TapHead {
    /// The target layers whose inputs the head reads. They may be out of range.
    pub fn taps(&self, target_layers: usize) -> Vec<i64> {
        match self.tap_lists.first() {
            Some(list) => list.taps(target_layers),
            None => self.default_taps.on(target_layers),
        }
    }

    pub fn tap_count(&self) -> usize {
        self.taps(0).len()
    }

    pub fn list(&self, key: &str) -> Option<&TapList> {
        self.tap_lists.iter().find(|list| list.key == key)
    }

    pub fn switch(&self, norm: Norm) -> Option<&Switch> {
        self.switches.iter().find(|switch| switch.norm == norm)
    }
}
