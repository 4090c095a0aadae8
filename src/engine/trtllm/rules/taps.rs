//! It captures the layers that the head was trained on (_torch/speculative/eagle3.py).

use super::coverage::unaudited;
use crate::checkpoint::TapHead;
use crate::engine::trtllm::effective::{asked_taps, listed_outputs};
use crate::engine::trtllm::flags::TAPS;
use crate::engine::{Case, UNTRIED};
use crate::finding::Code;
use crate::support::text::join;

const FEWEST_LAYERS_FOR_THE_DEFAULT: usize = 6;

pub fn check(case: &mut Case, head: &TapHead) {
    case.require_of_target("aux", "capture inner states from");
    let layers = case.models.target.layers;
    let trained = head.taps(layers);
    let asked = asked_taps(case.flags, layers);
    let listed = listed_outputs(case.flags);
    // Its -1 is the final state, and no layer's output is the embedding.
    if listed.iter().flatten().any(|id| *id < 0) || trained.contains(&0) {
        return unaudited(
            &mut case.of_flags(),
            "is to capture a state that is no layer's output",
        );
    }
    let help = format!(
        "set `{TAPS}: [{}]` in `speculative_config`; its ids name the outputs of layers, each one \
         less than its tap",
        join(trained.iter().map(|tap| tap - 1))
    );
    let taps = &case.effective.taps;
    if listed.is_none() && layers < FEWEST_LAYERS_FOR_THE_DEFAULT {
        let what = format!("has no default taps for a target of {layers} layers");
        case.report(Code::EngineTaps, what, help);
    } else if asked.iter().any(|tap| !taps.contains(tap)) {
        let what = format!("is to capture a layer beyond the target's {layers} with `{TAPS}`");
        case.report(Code::EngineTaps, what, help);
    } else if head.tap_lists.is_empty() && *taps != trained && taps.len() == trained.len() {
        let what = format!(
            "makes taps {} of `{TAPS}`, and a head whose config lists none is usually trained on {}",
            join(taps),
            join(&trained)
        );
        case.report(
            Code::EngineNotAudited,
            what,
            format!("{help}; or {UNTRIED}"),
        );
    } else {
        case.compare_taps(head, &asked, help, None);
    }
}
