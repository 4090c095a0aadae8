//! Policies that choose a chain's length round by round, against every fixed length.

mod file;
mod learning;

use super::advice;
use super::embedded::{Harness, Variant};
use super::interval::Figure;
use super::options::{AdaptiveOptions, Options};
use super::results::{Adaptive, Entry, Monotonicity};
use super::timing::{Runner, compare, interleave};
use crate::audit::Audit;
use crate::runtime::{DraftLengthPolicy, Drafter, Length, chain};
use crate::trial::Attempt;
use crate::trial::statistics::{self, Tally};

/// Absent unless the options ask for it. It is run at the first concurrency.
pub fn measure<'a>(
    audit: &Audit,
    harness: &'a Harness<'a>,
    options: &Options,
) -> Attempt<Option<Adaptive>> {
    let Some(adaptive @ AdaptiveOptions { longest, .. }) = &options.adaptive else {
        return Ok(None);
    };
    let longest = *longest;
    let concurrency = options.concurrencies[0];
    let traces = learning::traces(harness, "tracing", &harness.requests, longest)?;
    let (predictor, learned) = learning::predictor(audit, harness, adaptive, &traces)?;
    let accepted: Vec<&[usize]> = traces.iter().map(|trace| &trace.reaches[..]).collect();

    let with_policy = |length, threshold| Drafter {
        policy: DraftLengthPolicy { length, threshold },
        ..Drafter::new(harness.draft(), chain(longest))
    };
    let predicted = Length::Predicted(&predictor, &harness.target.embeddings.embed_tokens);
    let mut candidates = vec![("plain".to_owned(), None)];
    candidates.extend((1..=longest).map(|steps| {
        (
            format!("fixed {steps}"),
            Some(Drafter::new(harness.draft(), chain(steps))),
        )
    }));
    let fixed = 1..candidates.len();
    let with_thresholds = |prefix: &'static str, length| {
        let row = move |least: &f32| {
            (
                format!("{prefix}threshold {least}"),
                Some(with_policy(length, Some(*least))),
            )
        };
        adaptive.thresholds.iter().map(row)
    };
    candidates.extend(with_thresholds("", Length::Whole));
    let predictor_alone = candidates.len();
    candidates.push(("predictor".to_owned(), Some(with_policy(predicted, None))));
    candidates.extend(with_thresholds("predictor and ", predicted));
    let policies = fixed.end..candidates.len();
    candidates.push((
        "oracle".to_owned(),
        Some(with_policy(Length::Known(&accepted), None)),
    ));

    let schedule = harness.workload.schedule(concurrency, options.repeats);
    let variants: Vec<Variant> = candidates
        .iter()
        .map(|(_, drafter)| harness.variant(*drafter))
        .collect();
    let runners: Vec<&dyn Runner> = variants.iter().map(|variant| variant as _).collect();
    let all = interleave("adaptive lengths", &runners, &schedule)?;
    let tried = policies.len();
    let [best_fixed, best_policy] = [fixed, policies].map(|rows| {
        let speedup = |row: &usize| all[*row].speedup(&all[0]).mean;
        rows.max_by(|a, b| speedup(a).total_cmp(&speedup(b)))
            .expect("there is one of each")
    });
    let mut rows = Vec::new();
    for ((name, _), runs) in candidates.iter().zip(&all) {
        harness.require_plain_output(name, runs, &all[0])?;
        rows.push(runs.entry(name.clone(), &all[0], &all[best_fixed]));
    }

    let [fixed, policy] = compare(
        "confirming",
        [runners[best_fixed], runners[best_policy]],
        &schedule,
    )?;
    let confirmation = policy.speedup_as_best_of(tried, &fixed);
    let leaders = [best_fixed, best_policy, predictor_alone, rows.len() - 1];
    Ok(Some(Adaptive {
        conclusion: conclusion(leaders.map(|row| &rows[row]), confirmation),
        concurrency,
        longest,
        best_fixed: rows[best_fixed].name.clone(),
        best_policy: rows[best_policy].name.clone(),
        confirmation,
        rows,
        predictor: learned,
        monotonicity: Monotonicity::of(&accepted),
    }))
}

fn conclusion([fixed, policy, predictor, oracle]: [&Entry; 4], fresh: Figure) -> String {
    let helps = |speedup| {
        if advice::is_a_gain(speedup) {
            "helps"
        } else {
            "does not help beyond noise"
        }
    };
    format!(
        "an adaptive length {}: on fresh runs the best policy, {}, is {fresh} times as fast as {}. \
         The predictor alone {}, at {}, and the oracle's headroom is {}",
        helps(fresh),
        policy.name,
        fixed.name,
        helps(predictor.against_reference),
        predictor.against_reference,
        oracle.against_reference
    )
}

impl Monotonicity {
    fn of(accepted: &[&[usize]]) -> Self {
        let tallies: Vec<Tally> = accepted
            .iter()
            .map(|accepted| Tally::of_guesses(&violations(accepted)))
            .filter(|tally| tally.steps > 0)
            .collect();
        Self {
            positions: accepted
                .iter()
                .map(|accepted| accepted.len().saturating_sub(1))
                .sum(),
            at_risk: tallies.iter().map(|tally| tally.steps).sum(),
            failures: tallies.iter().map(|tally| tally.tokens).sum(),
            share: statistics::estimated_share(&tallies),
        }
    }
}

/// For each position at risk, whether the chain from the next one stops short of where its own did.
fn violations(accepted: &[usize]) -> Vec<bool> {
    let at_risk = accepted.windows(2).filter(|both| both[0] >= 2);
    at_risk.map(|both| both[1] + 1 < both[0]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_violation_is_a_chain_that_ends_earlier_than_the_one_before() {
        assert_eq!(violations(&[3, 2, 1, 0, 1, 0]), [false, false]);
        assert_eq!(violations(&[3, 1, 2, 0, 5, 5]), [true, true, false]);
    }

    #[test]
    fn the_interval_of_the_share_of_violations_stays_between_none_and_all() {
        let share = Monotonicity::of(&[&[3, 0], &[2, 0], &[2, 1]])
            .share
            .unwrap();
        assert_eq!([share.low, share.mean, share.high], [0.0, 0.6667, 1.0]);
    }
}
