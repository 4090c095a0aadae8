//! A probe's figures to findings.

use super::acceptance::LIKE_CONTROL_HELP;
use super::thresholds::{
    LEAST_AGREEMENT_OVER_CONTROL, LEAST_PROMPTS, LEAST_STEPS, PROMPTS_TO_BLAME_THE_PAIR,
};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::support::text::{count, percent};
use crate::trial::results::Probe;

pub fn of_probe(probe: &Probe, pair: &Pair) -> Vec<Finding> {
    let message = format!(
        "this was a probe on {}, and nothing was generated: {}",
        probe.transcripts.name, probe.reason
    );
    let help =
        "a probe catches a dead pair; an acceptance length needs a machine that holds the target";
    let mut findings = vec![Finding::new(Code::Probe, message, help)];
    if let Some(floor) = pair.intent.test.floor {
        let message = format!(
            "the pair file sets a floor of {floor:.2}, and a probe gives no acceptance length"
        );
        let help = "run where the target fits, or accept this code with `[[allow]]`";
        findings.push(
            Finding::new(Code::FloorNotMeasured, message, help)
                .at(pair.label(&["test", "floor"], "the floor")),
        );
    }

    let too_little = || {
        let message = format!(
            "{} gave {}, which is too few for a verdict",
            count(probe.prompts.len(), "transcript"),
            count(probe.positions, "position")
        );
        Finding::new(
            Code::TooLittleOutput,
            message,
            "give more transcripts or longer ones, or raise --max-new-tokens",
        )
    };
    let enough = probe.prompts.len() >= LEAST_PROMPTS && probe.positions >= 2 * LEAST_STEPS;
    let Some(agreement) = probe.agreement.filter(|_| enough) else {
        return [findings, vec![too_little()]].concat();
    };
    let names = format!(
        "the draft names the target's next token {} of the time",
        agreement.in_percent("%")
    );
    let is_few = probe.prompts.len() < PROMPTS_TO_BLAME_THE_PAIR;
    let mut is_open = false;
    for control in probe.controls.iter().filter(|control| !control.advisory) {
        let lead = control.difference;
        if lead.mean < LEAST_AGREEMENT_OVER_CONTROL || (lead.low <= 0.0 && !is_few) {
            let message = format!(
                "{names}, and the control `{}`, which is known to be wrong, {}",
                control.name,
                control.agreement.in_percent("%")
            );
            findings.push(Finding::new(Code::LikeControl, message, LIKE_CONTROL_HELP));
            break;
        }
        is_open |= lead.low <= 0.0;
    }
    if agreement.mean < probe.floor && !(is_few && agreement.high >= probe.floor) {
        let message = format!(
            "{names}, under the probe's floor of {}",
            percent(probe.floor)
        );
        let help =
            "the draft is weak on these transcripts, or was trained for other weights or taps";
        findings.push(Finding::new(Code::BelowFloor, message, help));
    } else if is_open || agreement.mean < probe.floor {
        findings.push(too_little());
    }
    findings
}
