//! What a mode's output shows: divergence from plain decoding, and loops.

use crate::finding::{Code, Finding};
use crate::support::text::{count, some_of};
use crate::trial::results::Mode;

pub fn near_ties(mode: &Mode) -> Option<Finding> {
    let diverged = mode
        .prompts
        .iter()
        .filter(|prompt| prompt.near_tie_at.is_some());
    let ids: Vec<&str> = diverged.map(|prompt| &*prompt.id).collect();
    (!ids.is_empty()).then(|| {
        let message = format!(
            "speculative output ({}) diverges from plain output on {}, where the target's top two \
             logits were a near-tie",
            mode.name,
            some_of(&ids)
        );
        Finding::new(
            Code::NearTie,
            message,
            "nothing to do; with no `--server`, the embedded runtime compares exactly",
        )
    })
}

pub fn differing_output(mode: &Mode, is_live: bool) -> Option<Finding> {
    let differing = mode
        .prompts
        .iter()
        .filter(|p| p.equals_plain == Some(false) && p.near_tie_at.is_none());
    let ids: Vec<&str> = differing.map(|prompt| &*prompt.id).collect();
    (!ids.is_empty()).then(|| {
        Finding::new(
            Code::OutputDiffers,
            format!(
                "speculative output ({}) differs from plain greedy output on {}",
                mode.name,
                some_of(&ids)
            ),
            if is_live {
"rounding does not explain it: look for relaxed or simulated acceptance, or a baseline with other weights"
} else {
"no draft should be able to do that; please report it as a fault in draftlock"
},
        )
    })
}

pub fn looping(mode: &Mode) -> Option<Finding> {
    let loops = mode.prompts.iter().filter(|p| p.loops_from.is_some());
    let ids: Vec<&str> = loops.map(|prompt| &*prompt.id).collect();
    (!ids.is_empty()).then(|| {
        let message = format!(
            "the target repeats itself on {} of {} ({}); those loops are not counted",
            ids.len(),
            count(mode.prompts.len(), "prompt"),
            some_of(&ids)
        );
        let help = "small models do this; if most prompts loop, check the chat template";
        Finding::new(Code::Looping, message, help)
    })
}
