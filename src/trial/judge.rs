//! Measurements to findings. `docs/testing.md` gives the reason for each figure here.

use super::results::{BehaviouralControl, Mode, Trial};
use super::statistics::{Estimate, rounded};
use crate::finding::{Code, Finding};
use crate::pair::{Pair, TreeShape};
use crate::support::text::{count, some_of};

/// The default floor is the length that a chain reaches with this agreement at every depth.
const FLOOR_AGREEMENT: f64 = 0.28;
const MOST_FLOOR_AGREEMENT: f64 = 0.42;
/// In tokens for each step.
const LEAST_LEAD_OVER_CONTROL: f64 = 0.1;
const LEAST_PROMPTS: usize = 3;
const LEAST_STEPS: usize = 24;
/// With fewer prompts, an interval that reaches zero says more of the prompts than of the pair.
const PROMPTS_TO_BLAME_THE_PAIR: usize = 8;

/// A wider tree gives even a broken draft more tries, so it has more to reach.
pub fn default_floor(tree: TreeShape) -> f64 {
    let nodes_per_level = (tree.draft_tokens - 1) as f64 / tree.depth() as f64;
    let agreement = (FLOOR_AGREEMENT * nodes_per_level.powf(0.25)).min(MOST_FLOOR_AGREEMENT);
    let length: f64 = (0..=tree.depth() as i32).map(|d| agreement.powi(d)).sum();
    rounded((length * 100.0).round() / 100.0)
}

pub fn findings(trial: &Trial, pair: &Pair) -> Vec<Finding> {
    let mut findings = Vec::new();
    for control in trial.artifact_controls.iter().filter(|c| !c.rejected) {
        findings.push(Finding::new(
            Code::ControlNotRejected,
            format!(
                "the control `{}` did not raise {}",
                control.name, control.expected
            ),
            "that rule proves nothing for this pair; please report it as a fault in draftlock",
        ));
    }
    for mode in &trial.modes {
        findings.extend(differing_output(mode));
        findings.extend(looping(mode));
        findings.extend(acceptance(mode, trial.floor, pair));
    }
    findings
}

fn differing_output(mode: &Mode) -> Option<Finding> {
    let differing = mode.prompts.iter().filter(|prompt| !prompt.equals_plain);
    let ids: Vec<&str> = differing.map(|prompt| &*prompt.id).collect();
    (!ids.is_empty()).then(|| {
        Finding::new(
            Code::OutputDiffers,
            format!(
                "speculative output differs from plain greedy output on {}",
                some_of(&ids)
            ),
            "no draft should be able to do that; please report it as a fault in draftlock",
        )
    })
}

fn looping(mode: &Mode) -> Option<Finding> {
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

fn acceptance(mode: &Mode, floor: f64, pair: &Pair) -> Vec<Finding> {
    let prompts = mode.prompts.iter().filter(|p| p.counted.steps > 0).count();
    let steps: usize = mode.prompts.iter().map(|p| p.counted.steps).sum();
    let too_little = |why: String| {
        let message = format!(
            "{} gave {} that count, and {why}",
            count(prompts, "prompt"),
            count(steps, "verify step")
        );
        let help = "give more prompts that the target answers at length, or raise --max-new-tokens";
        Finding::new(Code::TooLittleOutput, message, help)
    };
    let enough = prompts >= LEAST_PROMPTS && steps >= LEAST_STEPS;
    let Some(length) = mode.acceptance_length.filter(|_| enough) else {
        let needed = format!("a verdict needs {LEAST_PROMPTS} prompts and {LEAST_STEPS} steps");
        return vec![too_little(needed)];
    };

    let mut findings = Vec::new();
    let is_close = |c: &&BehaviouralControl| c.difference.mean < LEAST_LEAD_OVER_CONTROL;
    let is_unsure = |c: &&BehaviouralControl| c.difference.low <= 0.0;
    let controls = || mode.controls.iter();
    match (controls().find(is_close), controls().find(is_unsure)) {
        (None, Some(control)) if prompts < PROMPTS_TO_BLAME_THE_PAIR => {
            let why = format!("that is too few to tell the pair from `{}`", control.name);
            findings.push(too_little(why));
        }
        (close, unsure) => findings.extend(close.or(unsure).map(|c| like_control(length, c))),
    }
    if length.mean < floor {
        let message = format!(
            "the acceptance length is {:.2} ({:.2} to {:.2}), under the floor of {floor:.2}",
            length.mean, length.low, length.high
        );
        let help = "the draft is weak on these prompts, or was trained for other weights or taps; \
                    if it is still worth serving, set `floor` under `[test]`";
        let label = pair.label(&["test", "floor"], "the floor");
        findings.push(Finding::new(Code::BelowFloor, message, help).at(label));
    }
    findings
}

fn like_control(length: Estimate, control: &BehaviouralControl) -> Finding {
    let Estimate { mean, low, high } = control.difference;
    let message = format!(
        "the pair accepts {:.2} tokens a step, and the control `{}`, which is known to be wrong, \
         {:.2}: a difference of {mean:.2} ({low:.2} to {high:.2})",
        length.mean, control.name, control.acceptance_length.mean
    );
    let help = "the shapes fit, but the values do not work: check that these are the trained \
                weights, with their own token map and taps, and for this target";
    Finding::new(Code::LikeControl, message, help)
}
