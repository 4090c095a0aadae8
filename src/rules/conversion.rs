//! A draft that was converted to GGUF still has the switches and the taps of its source.

use super::{Skip, Subject};
use crate::checkpoint::{Checkpoint, Model, TapHead};
use crate::finding::{Code, Finding};
use crate::support::text::join;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let Some((source, target)) = subject.converted_from.zip(subject.target.model.as_ref()) else {
        return Ok(());
    };
    let Some((trained, converted)) = head(source).zip(head(subject.draft)) else {
        return Ok(());
    };
    let origin = &source.origin;
    for switch in &trained.switches {
        if converted.switches.iter().all(|own| own.norm != switch.norm) {
            let key = switch.norm.usual_key();
            let message = format!(
                "the draft's source, {origin}, was trained with `{key}`, which its conversion dropped"
            );
            let help = if switch.at_top {
                "GGUF has no key for it; use another draft, or serve the source on another engine"
            } else {
                "move it out of `eagle_config` to the top of the source's config, and convert that again"
            };
            findings
                .push(Finding::new(Code::EngineIgnores, message, help).at(switch.label.clone()));
        }
    }
    let [wanted, found] = [trained, converted].map(|own| own.taps(target.layers));
    if wanted != found {
        let message = format!(
            "the draft's source, {origin}, was trained on taps {}, and its conversion has {}",
            join(&wanted),
            join(&found)
        );
        let help = "give them as `eagle_aux_hidden_state_layer_ids` at the top of the source's \
                    config, and convert that again";
        let label = trained.tap_lists.first().and_then(|own| own.label.clone());
        findings.push(Finding::new(Code::EngineTaps, message, help).at(label));
    }
    Ok(())
}

fn head(checkpoint: &Checkpoint) -> Option<&TapHead> {
    checkpoint.model.as_ref().and_then(Model::eagle3)
}
