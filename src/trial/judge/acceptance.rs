//! A mode's acceptance length, against its controls and the floor.

use super::thresholds::{
    LEAST_LEAD_OVER_CONTROL, LEAST_PROMPTS, LEAST_STEPS, MOST_CHANCE_SHORTFALL,
    PROMPTS_TO_BLAME_THE_PAIR,
};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::support::text::count;
use crate::trial::results::{BehaviouralControl, Mode};
use crate::trial::statistics::Estimate;

pub const LIKE_CONTROL_HELP: &str = "the shapes fit, but the values do not work: check that these are \
    the trained weights, with their own token map and taps, and for this target";

/// Sampling lowers a sound pair's acceptance, so there it has only its controls to beat.
pub fn in_a_further_mode(mode: &Mode, floor: f64, pair: &Pair) -> Option<Finding> {
    let floor = if mode.name.is_greedy() { floor } else { 0.0 };
    let finding = acceptance(mode, floor, pair).into_iter().next()?;
    let message = format!("with {}: {}", mode.name, finding.message);
    let help = match mode.beyond_draft_positions {
        _ if matches!(finding.code, Code::TooLittleOutput | Code::NearFloor) => {
            return Some(Finding { message, ..finding });
        }
        Some(limit) => format!(
            "these prompts go beyond the draft's {limit} positions; serve them without speculation, \
             or use a draft that was trained on longer texts"
        ),
        None => {
            "the draft gains too little there; serve such requests without speculation, or use a \
                 draft that was trained for them"
                .to_owned()
        }
    };
    Some(Finding::new(Code::WeakMode, message, help))
}

pub fn acceptance(mode: &Mode, floor: f64, pair: &Pair) -> Vec<Finding> {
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
    let controls = || mode.controls.iter().filter(|control| !control.advisory);
    match (controls().find(is_close), controls().find(is_unsure)) {
        (None, Some(control)) if prompts < PROMPTS_TO_BLAME_THE_PAIR => {
            let why = format!("that is too few to tell the pair from `{}`", control.name);
            findings.push(too_little(why));
        }
        (close, unsure) => findings.extend(close.or(unsure).map(|c| like_control(length, c))),
    }
    // A live server runs no controls, but one that is wrong would accept nothing.
    if mode.controls.is_empty() && length.mean < 1.0 + LEAST_LEAD_OVER_CONTROL {
        let message = format!("the acceptance length is {length}, and a useless draft's is 1.00");
        findings.push(Finding::new(Code::LikeControl, message, LIKE_CONTROL_HELP));
    }
    if is_doubtful(length, floor, prompts) {
        if findings.is_empty() {
            let why = format!("that is too few to tell {length} from the floor of {floor:.2}");
            findings.push(too_little(why));
        }
    } else {
        findings.extend(under_the_floor(length, floor, pair));
    }
    findings
}

/// Whether it is under the floor, and a few more prompts could put it over.
pub fn is_doubtful(length: Estimate, floor: f64, prompts: usize) -> bool {
    length.mean < floor && length.high >= floor && prompts < PROMPTS_TO_BLAME_THE_PAIR
}

pub fn under_the_floor(length: Estimate, floor: f64, pair: &Pair) -> Option<Finding> {
    if length.mean >= floor {
        return None;
    }
    // The default floor is a rule of thumb, and one in the pair file is a demand.
    let may_be_chance = pair.intent.test.floor.is_none()
        && length.high >= floor
        && length.mean >= floor - MOST_CHANCE_SHORTFALL;
    if may_be_chance {
        let message = format!(
            "the acceptance length is {length}, which cannot be told from the floor of {floor:.2}"
        );
        let help = "`draftlock bench` shows whether the pair is faster than no draft";
        return Some(Finding::new(Code::NearFloor, message, help));
    }
    let message = format!("the acceptance length is {length}, under the floor of {floor:.2}");
    let help = "the draft is weak on these prompts, or was trained for other weights or taps; \
                if it is still worth serving, set `floor` under `[test]`";
    let label = pair.label(&["test", "floor"], "the floor");
    Some(Finding::new(Code::BelowFloor, message, help).at(label))
}

fn like_control(length: Estimate, control: &BehaviouralControl) -> Finding {
    let message = format!(
        "the pair accepts {:.2} tokens a step, and the control `{}`, which is known to be wrong, \
         {:.2}: a difference of {}",
        length.mean, control.name, control.acceptance_length.mean, control.difference
    );
    Finding::new(Code::LikeControl, message, LIKE_CONTROL_HELP)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pair::{ModeTable, Reference};
    use crate::support::digest::Digest;
    use crate::trial::judge::output::{differing_output, near_ties};
    use crate::trial::results::PromptResult;
    use crate::trial::statistics::Tally;

    fn mode(prompts: usize, length: [f64; 3], lead: [f64; 3]) -> Mode {
        let estimate = |[low, mean, high]: [f64; 3]| Estimate { mean, low, high };
        let prompt = PromptResult {
            id: "one".into(),
            category: None,
            output_tokens: 48,
            output_digest: Digest::sha256(b""),
            equals_plain: Some(true),
            near_tie_at: None,
            loops_from: None,
            counted: Tally {
                steps: 24,
                tokens: 47,
            },
        };
        Mode {
            name: ModeTable::default().name(),
            beyond_draft_positions: None,
            acceptance_length: Some(estimate(length)),
            rate_by_depth: Vec::new(),
            controls: vec![BehaviouralControl {
                name: "control".into(),
                advisory: false,
                acceptance_length: estimate([1.0; 3]),
                rate_by_depth: Vec::new(),
                difference: estimate(lead),
            }],
            prompts: vec![prompt; prompts],
        }
    }

    #[test]
    fn an_open_question_is_the_pairs_fault_only_with_enough_prompts() {
        let model = Reference::parse("acme/model").unwrap();
        let pair = Pair::unnamed(model, None);
        let good = [1.8, 2.0, 2.2];
        let near = [1.2, 1.4, 1.6];
        let low = [1.2, 1.3, 1.4];
        let clear = [0.2, 0.4, 0.6];
        let unsure = [-0.1, 0.4, 0.9];
        let slight = [0.04, 0.05, 0.06];
        for (prompts, length, lead, expected) in [
            (3, good, clear, None),
            (2, good, clear, Some(Code::TooLittleOutput)),
            (7, good, unsure, Some(Code::TooLittleOutput)),
            (8, good, unsure, Some(Code::LikeControl)),
            (3, good, slight, Some(Code::LikeControl)),
            (7, near, clear, Some(Code::TooLittleOutput)),
            (8, near, clear, Some(Code::NearFloor)),
            (8, [1.1, 1.35, 1.6], clear, Some(Code::BelowFloor)),
            (8, [1.43, 1.45, 1.47], clear, Some(Code::BelowFloor)),
            (3, low, clear, Some(Code::BelowFloor)),
        ] {
            let findings = acceptance(&mode(prompts, length, lead), 1.48, &pair);
            let codes: Vec<Code> = findings.iter().map(|finding| finding.code).collect();
            assert_eq!(
                codes,
                Vec::from_iter(expected),
                "{prompts} {length:?} {lead:?}"
            );
        }
    }

    #[test]
    fn a_floor_in_the_pair_file_is_held_to_the_letter() {
        let mut pair = Pair::unnamed(Reference::parse("acme/model").unwrap(), None);
        pair.intent.test.floor = Some(1.48);
        let findings = acceptance(&mode(8, [1.3, 1.47, 1.6], [0.2, 0.4, 0.6]), 1.48, &pair);
        assert_eq!(findings[0].code, Code::BelowFloor);
    }

    #[test]
    fn output_that_differs_from_plain_output_is_a_finding() {
        let mut mode = mode(3, [2.0; 3], [1.0; 3]);
        assert!(differing_output(&mode, false).is_none());
        mode.prompts[1].equals_plain = Some(false);
        assert_eq!(
            differing_output(&mode, false).unwrap().code,
            Code::OutputDiffers
        );
        mode.prompts[1].near_tie_at = Some(7);
        assert!(differing_output(&mode, false).is_none() && near_ties(&mode).is_some());
    }
}
