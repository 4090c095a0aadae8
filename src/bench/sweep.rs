//! Times the trees around the pair's own, and then the winner again: the best of many is lucky.

use schemars::JsonSchema;
use serde::Serialize;

use super::advice;
use super::embedded::{Harness, Variant};
use super::interval::Figure;
use super::options::Options;
use super::results::{Adaptive, Conditions, Entry, Recommendation};
use super::timing::{Runner, Runs, interleave};
use super::trees::{SkippedTree, Trees};
use super::workload::Schedule;
use crate::pair::TreeShape;
use crate::runtime::Drafter;
use crate::trial::{Attempt, TreeView};

/// Trees that differ from the pair's in one setting. Intervals are 95%, and count each distinct prompt once.
#[derive(Serialize, JsonSchema)]
pub struct Sweep {
    pub advice: String,
    /// The command that takes the advice. Null if nothing is to change, or the pair has no file.
    pub upgrade: Option<String>,
    pub conditions: Conditions,
    pub concurrency: usize,
    /// The plain target, the pair's own tree, and then the others.
    pub rows: Vec<Row>,
    pub skipped: Vec<SkippedTree>,
    pub winner: Winner,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adaptive: Option<Adaptive>,
    #[serde(skip)]
    pub tree_view: Option<TreeView>,
    /// Of the pair's own tree against the plain target, on the fresh runs.
    #[serde(skip)]
    pub(super) own_speedup: Figure,
    /// The flags of `upgrade` that take the advice.
    #[serde(skip)]
    flags: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepRow")]
pub struct Row {
    /// Null for the plain target.
    pub tree: Option<TreeShape>,
    /// The setting in which it differs from the pair's tree.
    pub varies: Option<String>,
    #[serde(flatten)]
    pub entry: Entry,
}

/// The fastest tree of the table, measured again on fresh runs.
#[derive(Serialize, JsonSchema)]
pub struct Winner {
    pub tree: TreeShape,
    /// Against the plain target.
    pub speedup: Figure,
    /// Null if it is the pair's own tree.
    pub against_own_tree: Option<Figure>,
    /// Whether it beat the pair's own tree beyond noise.
    pub confirmed: bool,
}

impl Sweep {
    pub(super) fn run<'a>(
        harness: &'a Harness<'a>,
        trees: Trees,
        options: &Options,
    ) -> Attempt<Self> {
        let own = harness.setup.speculation().1;
        let concurrency = options.concurrencies[0];
        let schedule = harness.workload.schedule(concurrency, options.repeats);
        let varied = trees
            .tried
            .iter()
            .map(|(setting, tree)| (Some(*setting), *tree));
        let candidates: Vec<_> = [(None, own)].into_iter().chain(varied).collect();
        let (rows, _) = table(harness, "sweeping", &candidates, &schedule)?;

        let speedups = rows[1..]
            .iter()
            .map(|row| row.entry.speedup.mean)
            .zip(&candidates);
        let (_, best) = speedups
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("the pair has a tree");
        let mut finalists = vec![candidates[0], *best];
        finalists.dedup();
        let (_, fresh) = table(harness, "confirming", &finalists, &schedule)?;
        let own_speedup = fresh[1].speedup(&fresh[0]);
        let against_own_tree = fresh
            .get(2)
            .map(|runs| runs.speedup_as_best_of(trees.tried.len(), &fresh[1]));
        let winner = Winner {
            tree: best.1,
            speedup: fresh[fresh.len() - 1].speedup(&fresh[0]),
            confirmed: against_own_tree.is_some_and(advice::is_a_gain),
            against_own_tree,
        };
        let (advice, flags) = advise(own, own_speedup, &winner);
        Ok(Self {
            advice,
            flags,
            own_speedup,
            upgrade: None,
            conditions: harness.conditions(options),
            concurrency,
            rows,
            skipped: trees.skipped,
            tree_view: harness.tree_view(Drafter::new(harness.draft(), winner.tree))?,
            winner,
            adaptive: None,
        })
    }

    /// `pair` is the pair as a shell takes it.
    pub fn address_to(&mut self, pair: &str, is_disabled: bool) {
        self.upgrade = self.flags.as_ref().and_then(|flags| {
            match (is_disabled, flags.starts_with("--disable")) {
                (true, true) => None,
                (true, false) => Some(format!("draftlock upgrade {pair} --enable {flags}")),
                (false, _) => Some(format!("draftlock upgrade {pair} {flags}")),
            }
        });
    }
}

/// The first of `candidates` is the pair's own tree.
fn table<'a>(
    harness: &'a Harness<'a>,
    label: &str,
    candidates: &[(Option<&str>, TreeShape)],
    schedule: &Schedule,
) -> Attempt<(Vec<Row>, Vec<Runs>)> {
    let candidates = [(None, None)].into_iter().chain(
        candidates
            .iter()
            .map(|(varies, tree)| (*varies, Some(*tree))),
    );
    let candidates: Vec<(Option<&str>, Option<TreeShape>)> = candidates.collect();
    let variant = |(_, tree): &(_, Option<TreeShape>)| {
        harness.variant(tree.map(|tree| Drafter::new(harness.draft(), tree)))
    };
    let variants: Vec<Variant> = candidates.iter().map(variant).collect();
    let all = interleave(
        label,
        &Vec::from_iter(variants.iter().map(|variant| variant as &dyn Runner)),
        schedule,
    )?;
    let mut rows = Vec::new();
    for ((varies, tree), runs) in candidates.into_iter().zip(&all) {
        let name = tree.map_or("plain".to_owned(), |tree| tree.to_string());
        harness.require_plain_output(&name, runs, &all[0])?;
        rows.push(Row {
            tree,
            varies: varies.map(str::to_owned),
            entry: runs.entry(name, &all[0], &all[1]),
        });
    }
    Ok((rows, all))
}

/// The advice, and the flags of `upgrade` that take it. All figures are from the fresh runs.
fn advise(own: TreeShape, own_speedup: Figure, winner: &Winner) -> (String, Option<String>) {
    let Winner { tree, speedup, .. } = winner;
    let loses = |speedup| advice::of(speedup) == Recommendation::Disable;
    match winner.against_own_tree {
        _ if own_speedup.interval().is_none() => (
            format!("keep {own}: one prompt gives no interval, so the trees cannot be told apart"),
            None,
        ),
        _ if loses(own_speedup) && (loses(*speedup) || !winner.confirmed) => (
            format!(
                "disable speculation: {own} has {own_speedup} of the plain target's speed, and the best tree, {tree}, has {speedup}"
            ),
            Some("--disable --reason 'slower than the plain target'".to_owned()),
        ),
        Some(gain) if winner.confirmed => (
            format!(
                "move to {tree}: it is {gain} times as fast as {own}, and {speedup} times the plain target"
            ),
            Some(format!(
                "--steps {} --topk {} --draft-tokens {}",
                tree.steps, tree.topk, tree.draft_tokens
            )),
        ),
        Some(gain) => (
            format!(
                "keep {own}: {tree} led the trees, but on fresh runs it is {gain} times as fast, which is no gain beyond noise"
            ),
            None,
        ),
        None => (
            format!(
                "keep {own}: no tree is faster, and it is {speedup} times as fast as the plain target"
            ),
            None,
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::chain;

    fn flags(own_speedup: f64, speedup: f64) -> Option<String> {
        let near = |mean: f64| Figure {
            mean,
            low: Some(mean - 0.05),
            high: Some(mean + 0.05),
        };
        let gain = near(speedup / own_speedup);
        let winner = Winner {
            tree: chain(2),
            speedup: near(speedup),
            against_own_tree: Some(gain),
            confirmed: advice::is_a_gain(gain),
        };
        advise(chain(3), near(own_speedup), &winner).1
    }

    #[test]
    fn only_a_confirmed_winner_that_does_not_lose_to_the_plain_target_is_advised() {
        assert_eq!(
            flags(1.2, 1.4).unwrap(),
            "--steps 2 --topk 1 --draft-tokens 3"
        );
        assert_eq!(flags(1.2, 1.23), None);
        assert!(flags(0.6, 0.8).unwrap().starts_with("--disable"));
        assert!(flags(0.93, 0.96).unwrap().starts_with("--disable"));
        assert_eq!(flags(1.0, 0.9), None);
    }
}
