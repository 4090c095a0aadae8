//! An MTP layer that works, and does as well with the wrong hidden states.

use super::thresholds::{LEAST_AGREEMENT_OVER_CONTROL, LEAST_LEAD_OVER_CONTROL};
use crate::finding::{Code, Finding};
use crate::trial::results::Trial;

pub fn unused_state(trial: &Trial) -> Option<Finding> {
    let of_first_mode = trial.modes.iter().take(1).flat_map(|mode| &mode.controls);
    let generated =
        of_first_mode.filter(|c| c.advisory && c.difference.mean < LEAST_LEAD_OVER_CONTROL);
    let of_probe = trial.probe.iter().flat_map(|probe| &probe.controls);
    let probed =
        of_probe.filter(|c| c.advisory && c.difference.mean < LEAST_AGREEMENT_OVER_CONTROL);
    let name = generated
        .map(|c| &c.name)
        .chain(probed.map(|c| &c.name))
        .next()?;
    Some(Finding::new(
        Code::UnusedState,
        format!(
            "the MTP layer does about as well in the control `{name}`, so on these prompts it \
             drafts from the tokens and hardly uses the target's hidden state"
        ),
        "that is sound on very predictable text; test on prompts like your traffic, and if it is \
         the same there, export the layer again",
    ))
}
