//! An MTP layer reads its target's hidden state from before the final norm or from after it. The
//! engine decides which, so the wrong one is no fault that an edit could fix.

use super::change::Change;
use crate::checkpoint::Kind;
use crate::engine;
use crate::runtime::Runnable;
use crate::support::text::join;

pub struct HiddenState {
    /// Those that give a draft this state.
    pub taps: Vec<usize>,
    /// Those that give it to a layer of this style.
    pub engines: Vec<String>,
    side: &'static str,
}

impl HiddenState {
    /// The one that `taps` give, and then the other. Absent for any draft but an MTP layer.
    pub fn both(target: &Runnable, draft: &Runnable, taps: &[usize]) -> Option<[Self; 2]> {
        let Kind::Mtp(mtp) = &draft.model.kind else {
            return None;
        };
        // DeepSeek V4's reads the streams, of which there is no normed form.
        if target.spec.streams() > 1 {
            return None;
        }
        Some([taps.is_empty(), !taps.is_empty()].map(|is_normed| {
            Self {
                taps: Vec::from_iter((!is_normed).then_some(target.model.layers)),
                engines: engine::mtp_wirings(mtp.style, &draft.model.family)
                    .into_iter()
                    .filter(|(_, wiring)| wiring.reads_normed_state == is_normed)
                    .map(|(engine, _)| engine.to_string())
                    .collect(),
                side: if is_normed { "after" } else { "before" },
            }
        }))
    }

    pub fn in_place_of(&self, worse: &Self) -> Change {
        let advice = if self.engines.is_empty() {
            "train the layer on that state".to_owned()
        } else {
            format!("serve it with {}", self.engines.join(" or "))
        };
        let help = format!(
            "on {} this layer gets the state {} the final norm, and no setting changes that; {advice}",
            join(&worse.engines),
            worse.side
        );
        Change::new(
            format!("the target's hidden state {} its final norm", self.side),
            help,
        )
    }
}
