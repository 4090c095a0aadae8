//! Server-wide counters. Their difference is ours only if it holds our tokens and no others.

use std::collections::BTreeMap;

use super::completion::Completion;
use super::speculation::{Counters, Speculation};

const MOST_POSITIONS: usize = 1 << 10;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub generated_tokens: Option<usize>,
    pub is_busy: bool,
    /// Present where the server keeps such totals; all zero if it does not speculate.
    pub drafting: Option<Drafting>,
}

#[derive(Clone, Debug, Default)]
pub struct Drafting {
    pub drafts: usize,
    pub accepted: usize,
    pub accepted_by_position: Vec<usize>,
}

/// What a server did over some requests of ours.
#[derive(Clone, Debug)]
pub struct Window {
    /// Whether it was seen to serve someone else, or its counters do not match our requests.
    pub other_traffic: bool,
    /// Of our requests alone. Absent if it has no counters, or other traffic is mixed into them.
    pub speculation: Option<Speculation>,
}

/// A Prometheus page.
pub struct Metrics(pub String);

impl Snapshot {
    /// Whether some of our tokens are not counted yet.
    pub fn lags(&self, before: &Self, ours: &[Completion]) -> bool {
        let both = before.generated_tokens.zip(self.generated_tokens);
        both.is_some_and(|(before, now)| now < before + generated(ours))
    }
}

impl Window {
    pub fn between(before: &Snapshot, after: &Snapshot, ours: &[Completion]) -> Self {
        let both = before.generated_tokens.zip(after.generated_tokens);
        let other_traffic = before.is_busy
            || after.is_busy
            || both.is_some_and(|(before, after)| after != before + generated(ours));
        let own: Option<Vec<_>> = ours.iter().map(|c| c.speculation.as_ref()).collect();
        let shared = || {
            let both = before.drafting.as_ref().zip(after.drafting.as_ref());
            let (before, after) = both.filter(|_| !other_traffic)?;
            let positions = after.accepted_by_position.iter();
            let reached = positions.zip(&before.accepted_by_position);
            let counters = Counters {
                drafts: after.drafts.checked_sub(before.drafts)?,
                accepted: Some(after.accepted.checked_sub(before.accepted)?),
                reached: reached
                    .map(|(new, old)| new.checked_sub(*old))
                    .collect::<Option<_>>()?,
            };
            Some(Speculation::of(ours, counters))
        };
        Self {
            other_traffic,
            speculation: own.map(Speculation::sum).or_else(shared),
        }
    }
}

fn generated(ours: &[Completion]) -> usize {
    ours.iter().map(|completion| completion.tokens).sum()
}

impl Metrics {
    /// Over all its labels. Absent if there is no such series.
    pub fn total(&self, name: &str) -> Option<usize> {
        let values = self.series(name).map(|(_, value)| value);
        values.reduce(|a, b| a + b).map(whole)
    }

    /// Totals in the order of the label `position`.
    pub fn by_position(&self, name: &str) -> Vec<usize> {
        let mut totals = BTreeMap::<usize, f64>::new();
        for (labels, value) in self.series(name) {
            let position = labels
                .rsplit_once("position=\"")
                .and_then(|(_, rest)| rest.split('"').next()?.parse().ok());
            if let Some(position) = position.filter(|position| *position < MOST_POSITIONS) {
                *totals.entry(position).or_default() += value;
            }
        }
        totals.into_values().map(whole).collect()
    }

    fn series(&self, name: &str) -> impl Iterator<Item = (&str, f64)> {
        self.0.lines().filter_map(move |line| {
            let rest = line.strip_prefix(name)?;
            let (labels, value) = match rest.strip_prefix('{') {
                Some(rest) => rest.rsplit_once('}')?,
                None => ("", rest.strip_prefix(' ')?),
            };
            Some((labels, value.split_whitespace().next()?.parse().ok()?))
        })
    }
}

/// Capped where a float stops counting exactly, so that sums cannot overflow.
fn whole(value: f64) -> usize {
    value.min(2_f64.powi(53)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_is_summed_over_its_engines_and_not_taken_for_a_longer_name() {
        let metrics = Metrics(
            "# HELP a_total words\na_total{engine=\"0\",model_name=\"x} 7\"} 1.5e+01\n\
             a_total{engine=\"1\"} 2.0 1700000000\na_total_more 100\n\
             b{position=\"10\"} 1\nb{position=\"2\"} 3\nb{engine=\"1\",position=\"2\"} 4\n"
                .to_owned(),
        );
        assert_eq!(metrics.total("a_total"), Some(17));
        assert_eq!(metrics.total("a"), None);
        assert_eq!(metrics.by_position("b"), [7, 1]);
    }
}
