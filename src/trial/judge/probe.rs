//! A probe's figures to findings.

use super::acceptance::{LIKE_CONTROL_HELP, is_doubtful, under_the_floor};
use super::thresholds::{
    LEAST_AGREEMENT_OVER_CONTROL, LEAST_GREEDY_SHARE, LEAST_PROMPTS, LEAST_STEPS,
    PROMPTS_TO_BLAME_THE_PAIR,
};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::support::text::{count, percent};
use crate::trial::results::Probe;
use crate::trial::statistics::Estimate;

pub fn of_probe(probe: &Probe, floor: f64, pair: &Pair) -> Vec<Finding> {
    let message = format!(
        "this was a probe on {}, and nothing was generated: {}",
        probe.transcripts.name, probe.reason
    );
    let help = if probe.is_exact() {
        "a probe compares no output, and runs only greedy decoding"
    } else {
        "for an exact acceptance length, give the target's own greedy answers with --prompts"
    };
    let mut findings = vec![Finding::new(Code::Probe, message, help)];
    let sound_length = probe
        .acceptance_length
        .filter(|length| can_be_judged(probe, *length, pair));
    if let (Some(floor), None) = (pair.intent.test.floor, sound_length) {
        let measured = match probe.length_in_words() {
            Some(length) => format!("the probe only estimates the acceptance length, at {length}"),
            None => "the probe gave no acceptance length".to_owned(),
        };
        let message = format!("the pair file sets a floor of {floor:.2}, and {measured}");
        let help = "give the target's own greedy answers with --prompts, run where the target fits, or accept this code with `[[allow]]`";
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
        return findings;
    }
    let settled = sound_length.filter(|length| !is_doubtful(*length, floor, probe.prompts.len()));
    findings.extend(settled.and_then(|length| under_the_floor(length, floor, pair)));
    if is_open || agreement.mean < probe.floor || settled != sound_length {
        findings.push(too_little());
    }
    findings
}

/// An estimate is held only to the pair file's floor: on answers that are nearly the target's own,
/// and where its whole interval is on one side.
fn can_be_judged(probe: &Probe, length: Estimate, pair: &Pair) -> bool {
    let is_clear_of = |floor: f64| !(length.low..=length.high).contains(&floor);
    probe.is_exact()
        || (probe.greedy_share >= Some(LEAST_GREEDY_SHARE)
            && pair.intent.test.floor.is_some_and(is_clear_of))
}
