//! An MTP layer that works, and does as well with the wrong hidden states.

use super::thresholds::{
    AGREEMENT_THAT_NEEDS_NO_STATE, LEAST_AGREEMENT_OVER_CONTROL, LEAST_LEAD_OVER_CONTROL,
};
use crate::finding::{Code, Finding};
use crate::trial::results::Trial;

/// Whether its first guess is right so often that it works, whatever it reads. A tree flatters the
/// rate of the steps, and the search's texts may flatter the agreement, so both must say so.
pub fn needs_no_state(trial: &Trial) -> bool {
    let of_steps = trial
        .modes
        .first()
        .and_then(|mode| mode.rate_by_depth.first().copied());
    let of_search = trial
        .diagnosis
        .as_ref()
        .map(|diagnosis| diagnosis.agreement);
    let shares = [
        of_steps,
        of_search,
        trial.agreement().map(|share| share.mean),
    ];
    shares
        .into_iter()
        .flatten()
        .all(|share| share >= AGREEMENT_THAT_NEEDS_NO_STATE)
}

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
