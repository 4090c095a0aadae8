//! What a search for a fix found, as reports and records hold it, and when a fix counts as confirmed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::causes::Change;
use crate::finding::{Code, Finding};
use crate::support::text::{count, percent};
use crate::trial::Estimate;
use crate::trial::judge::PROBE_FLOOR;
use crate::trial::probe::share;
use crate::trial::statistics::{Tally, chance_of_a_lead, paired_difference};

/// A fix must add this much agreement. Harmless changes move a sound draft by a point or less.
const LEAST_GAIN: f64 = 0.02;
/// Luck does not give this much, in points and in guesses. Prompts differ so widely in what a gross
/// fault costs them that a few of them would never pass the strict test.
const LARGE_GAIN: f64 = 0.1;
const LARGE_GAIN_HITS: usize = 30;
/// How often a run may confirm a fix that is none, at the most.
const FALSE_ALARM_RATE: f64 = 0.0025;
/// A run makes up to this many tests: two for each depth, and one of a chat template.
const MOST_TESTS: f64 = 5.0;
/// With this many texts and no gain at all, reading more is not worth its time.
const TEXTS_TO_RULE_OUT: usize = 8;

/// The search for a better way to read the draft.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// Each kind of change that was tried.
    pub tried: Vec<String>,
    /// How many other ways to read the draft were run, those with several changes included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variants: Option<usize>,
    /// The share of first guesses that are right, with the draft as it is.
    pub agreement: f64,
    /// The change that clearly helps, if one does.
    pub mend: Option<Mend>,
    /// With no engine named: a change that one engine makes by itself, and with which the trial ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub one_engine: Option<Mend>,
}

/// A change, and what it does on texts that had no part in choosing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mend {
    pub change: String,
    /// The depth at which agreement was measured.
    pub depth: usize,
    pub before: f64,
    pub after: f64,
    pub gain: Estimate,
    pub prompts: usize,
    /// The keys of the draft's config that make the change, each with dots between its parts, and
    /// their values. `help` also has any change that the weights or the server need.
    pub settings: Map<String, Value>,
    pub help: String,
    #[serde(skip)]
    pub changes_the_embedding: bool,
}

impl Mend {
    /// Present if `changes` clearly take the draft from `before` to `after`, and to a working one.
    pub(super) fn confirmed(
        changes: &[Change],
        depth: usize,
        before: &[Tally],
        after: &[Tally],
    ) -> Option<Self> {
        let gain = paired_difference(after, before)?;
        let hits = |tallies: &[Tally]| tallies.iter().map(|tally| tally.tokens).sum::<usize>();
        let is_large = gain.mean >= LARGE_GAIN && hits(after) >= hits(before) + LARGE_GAIN_HITS;
        let is_significant = gain.mean >= LEAST_GAIN
            && chance_of_a_lead(after, before) <= FALSE_ALARM_RATE / MOST_TESTS;
        let is_clear = (is_significant || (is_large && gain.low > 0.0))
            && share(after) >= PROBE_FLOOR / depth as f64;
        let all = |part: fn(&Change) -> &str, between| {
            changes.iter().map(part).collect::<Vec<_>>().join(between)
        };
        is_clear.then(|| Self {
            change: all(|change| &change.name, " and "),
            depth,
            before: share(before),
            after: share(after),
            gain,
            prompts: after.len(),
            settings: changes
                .iter()
                .flat_map(|change| change.settings.clone())
                .collect(),
            help: all(|change| &change.help, ". Also: "),
            changes_the_embedding: false,
        })
    }

    pub(super) fn is_ruled_out(before: &[Tally], after: &[Tally]) -> bool {
        after.len() >= TEXTS_TO_RULE_OUT && share(after) <= share(before)
    }

    fn effect(&self) -> String {
        let depth = match self.depth {
            1 => String::new(),
            depth => format!(" at depth {depth}"),
        };
        format!(
            "with {} agreement{depth} rises from {} to {}, on {} that had no part in choosing it",
            self.change,
            percent(self.before),
            percent(self.after),
            count(self.prompts, "prompt")
        )
    }
}

impl Diagnosis {
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let of_one_engine = self.one_engine.iter().map(|mend| {
            let message = format!(
                "SGLang gives this draft the target's embedding, and it was tested so; vLLM uses \
                 the draft's own, which is worse: {}",
                mend.effect()
            );
            Finding::new(Code::NotPortable, message, &mend.help)
        });
        let fixes = self.mend.iter();
        fixes
            .map(|mend| Finding::new(Code::Mend, mend.effect(), &mend.help))
            .chain(of_one_engine)
    }

    /// In words, if no fix was found.
    pub fn nothing_helps(&self) -> Option<String> {
        let ways = count(self.variants.unwrap_or(self.tried.len()), "other way");
        (self.mend.is_none()).then(|| format!("none of {ways} to read the draft clearly helps"))
    }

    /// The note that no fix was found. `lists_them` adds what was tried.
    pub fn no_fix(&self, lists_them: bool) -> Option<Finding> {
        let mut message = format!(
            "the draft names the target's next token {} of the time, and {}",
            percent(self.agreement),
            self.nothing_helps()?
        );
        if lists_them {
            message += &format!(". These were tried: {}", self.tried.join("; "));
        }
        let help = match self.agreement < PROBE_FLOOR {
            true => {
                "this does not show the cause: the weights may be damaged, undertrained, wrongly \
                 exported or for a different model; export them again, and check what they were trained on"
            }
            false => "a fault that costs only a point or two would not show here",
        };
        Some(Finding::new(Code::NoMend, message, help))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 4,000 runs that confirm a change, on 8 texts or else on 40. It alters
    /// this share of the guesses, and adds `gain`.
    fn confirmed_share(altered_share: f64, gain: f64) -> f64 {
        let mut rng = fastrand::Rng::with_seed(11);
        let mut text = || {
            let (rate, mut both) = (0.3 + 0.4 * rng.f64(), [Vec::new(), Vec::new()]);
            for _ in 0..47 {
                let (before, is_altered) = (rng.f64() < rate, rng.f64() < altered_share);
                let altered = rng.f64() < rate + gain / altered_share;
                both[0].push(before);
                both[1].push(if is_altered { altered } else { before });
            }
            both.map(|hits| Tally::of_guesses(&hits)).into()
        };
        let mut confirms = || {
            let (before, after): (Vec<Tally>, Vec<Tally>) = (0..40).map(|_| text()).unzip();
            let on = |texts: usize| Mend::confirmed(&[], 1, &before[..texts], &after[..texts]);
            on(8).or(on(40)).is_some()
        };
        (0..4000).filter(|_| confirms()).count() as f64 / 4000.0
    }

    #[test]
    fn luck_is_seldom_confirmed_and_five_points_nearly_always() {
        for altered_share in [0.05, 0.2, 0.6] {
            assert!(confirmed_share(altered_share, 0.0) <= FALSE_ALARM_RATE);
        }
        assert!(confirmed_share(0.2, 0.05) >= 0.98);
    }

    #[test]
    fn a_change_that_leaves_the_draft_dead_is_no_fix() {
        let tallies = |tokens| vec![Tally { steps: 40, tokens }; 8];
        assert!(Mend::confirmed(&[], 1, &tallies(1), &tallies(8)).is_none());
        assert!(Mend::confirmed(&[], 1, &tallies(1), &tallies(12)).is_some());
    }
}
