//! Finds the fix: tries the usual causes on half of the texts, and confirms the best on the rest.

mod causes;
mod results;

use std::collections::BTreeSet;

pub use results::{Diagnosis, Mend};

use self::causes::Cause;
use super::DEFAULT_MAX_NEW_TOKENS;
use super::chat::Style;
use super::judge::PROBE_FLOOR;
use super::probe::{Guesser, share};
use super::prompts::PromptSet;
use super::setup::Setup;
use super::statistics::{Estimate, Tally, paired_difference};
use crate::error::Result;
use crate::runtime::{Draft, Reading, Text};
use crate::support::progress;

/// A mend must add this much agreement. Harmless changes move a sound draft by a point or two.
const LEAST_GAIN: f64 = 0.05;
/// A likelier cause is preferred to the best one, if it gains only this much less.
const NEARLY_AS_GOOD: f64 = 0.03;
/// With fewer or shorter texts, an interval on half of them could confirm nothing.
const TEXTS: std::ops::RangeInclusive<usize> = 12..=16;
const LEAST_ANSWER_TOKENS: usize = 8;
/// The states of every text are held at once.
const MOST_TEXT_TOKENS: usize = 512;

/// The target's layers whose inputs the draft reads, or would under some cause. They ascend.
pub fn layers_to_keep(setup: &Setup) -> Vec<usize> {
    let causes = causes::in_the_draft(&setup.target, &setup.speculation().0);
    let layers = causes.into_iter().flat_map(|cause| cause.trial.0);
    layers.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Has the target read texts, and keep the inputs of these layers.
pub type Read<'a> = &'a dyn Fn(&[Text], &[usize]) -> Result<Vec<Reading>>;

pub struct Examination<'a> {
    pub setup: &'a Setup<'a>,
    pub draft: &'a Draft,
    pub read: Read<'a>,
    /// Whether the trial found it so.
    pub is_weak: bool,
}

/// Texts take turns, so that each half has every kind of prompt.
#[derive(Clone, Copy)]
enum Half {
    Choosing,
    Confirming,
}

impl Half {
    fn of<T>(self, texts: &[T]) -> impl Iterator<Item = &T> {
        texts.iter().skip(self as usize).step_by(2)
    }
}

fn is_usable(text: &Text) -> bool {
    text.answer_length() >= LEAST_ANSWER_TOKENS && text.tokens.len() <= MOST_TEXT_TOKENS
}

impl Examination<'_> {
    pub fn of_texts(&self, mut texts: Vec<Text>) -> Result<Option<Diagnosis>> {
        texts.retain(is_usable);
        texts.truncate(if texts.len() < *TEXTS.start() {
            0
        } else {
            *TEXTS.end()
        });
        self.of_readings((self.read)(&texts, &layers_to_keep(self.setup))?)
    }

    /// With too few, the built-in transcripts take their place. Absent if the target cannot read those.
    pub fn of_readings(&self, mut readings: Vec<Reading>) -> Result<Option<Diagnosis>> {
        let fixed = self.fixed_texts(self.setup.encoder.style(None));
        readings.retain(|reading| reading.text.answer_length() >= LEAST_ANSWER_TOKENS);
        readings.truncate(*TEXTS.end());
        if readings.len() < *TEXTS.start() {
            let Some(texts) = &fixed else { return Ok(None) };
            readings = (self.read)(texts, &layers_to_keep(self.setup))?;
        }
        let present = self.as_it_is().tallies(&readings, 2, None)?;
        let mut tried = Vec::new();
        let mut mend = self.in_the_draft(&readings, &present, &mut tried)?;

        if let Some(fixed) = fixed.filter(|_| self.is_weak && mend.is_none()) {
            let are_the_same = readings
                .into_iter()
                .map(|reading| reading.text)
                .eq(fixed.iter().cloned());
            mend =
                self.in_the_template(fixed, are_the_same.then_some(&present[0][..]), &mut tried)?;
        }
        Ok(Some(Diagnosis {
            tried,
            agreement: share(&present[0]),
            mend,
        }))
    }

    fn in_the_draft(
        &self,
        readings: &[Reading],
        present: &[Vec<Tally>],
        tried: &mut Vec<String>,
    ) -> Result<Option<Mend>> {
        let (mut causes, mut drafts) = (Vec::new(), Vec::new());
        for cause in causes::in_the_draft(&self.setup.target, &self.setup.speculation().0) {
            let varied = cause
                .trial
                .1
                .map(|way| self.draft.varied(way))
                .transpose()?;
            if let Some(draft) = varied.unwrap_or_else(|| Some(self.draft.clone())) {
                tried.push(cause.change.clone());
                causes.push(cause);
                drafts.push(draft);
            }
        }
        confirmed(&causes, present, |number, half| {
            let (Cause { trial, depth, .. }, draft) = (&causes[number], &drafts[number]);
            let guesser = Guesser {
                draft,
                taps: &trial.0,
            };
            Ok(guesser
                .tallies(half.of(readings), *depth, None)?
                .remove(depth - 1))
        })
    }

    /// The target has to read again, with the `fixed` answers, which favour no template. `known` has
    /// their tallies with its own, if it has read them already.
    fn in_the_template(
        &self,
        fixed: Vec<Text>,
        known: Option<&[Tally]>,
        tried: &mut Vec<String>,
    ) -> Result<Option<Mend>> {
        let sample = PromptSet::built_in().prompts.remove(0).content;
        let mut causes = causes::in_the_template(self.setup, &self.setup.speculation().0, &sample);
        let each = fixed.len();
        // All go in one pass, since a streamed target comes from disk each time.
        let mut texts = if known.is_some() { Vec::new() } else { fixed };
        causes.retain(|cause| {
            self.fixed_texts(cause.trial)
                .map(|own| texts.extend(own))
                .is_some()
        });
        if causes.is_empty() {
            return Ok(None);
        }
        tried.extend(causes.iter().map(|cause| cause.change.clone()));

        let readings = (self.read)(&texts, &self.setup.target.taps)?;
        let tallies = [
            known.unwrap_or_default(),
            &self.as_it_is().tallies(&readings, 1, None)?[0],
        ]
        .concat();
        let by_style: Vec<Vec<Tally>> = tallies.chunks(each).map(<[Tally]>::to_vec).collect();
        confirmed(&causes, &by_style[..1], |number, half| {
            Ok(half.of(&by_style[number + 1]).copied().collect())
        })
    }

    fn as_it_is(&self) -> Guesser<'_> {
        Guesser {
            draft: self.draft,
            taps: &self.setup.target.taps,
        }
    }

    /// All the built-in transcripts, if the target can read them.
    fn fixed_texts(&self, style: Style) -> Option<Vec<Text>> {
        let set = PromptSet::built_in_transcripts();
        let transcripts = self
            .setup
            .transcripts(&set, style, DEFAULT_MAX_NEW_TOKENS)
            .ok()?;
        let texts: Vec<Text> = transcripts.into_iter().map(|(_, text)| text).collect();
        Some(texts).filter(|texts| texts.len() == set.prompts.len())
    }
}

/// `present` has each depth's tallies with no change, and `measure` gives a cause's by its number.
fn confirmed<T>(
    causes: &[Cause<T>],
    present: &[Vec<Tally>],
    measure: impl Fn(usize, Half) -> Result<Vec<Tally>>,
) -> Result<Option<Mend>> {
    let before = |cause: &Cause<T>, half: Half| {
        half.of(&present[cause.depth - 1])
            .copied()
            .collect::<Vec<_>>()
    };
    let (bar, mut gains) = (progress::items("diagnosing", causes.len()), Vec::new());
    for (number, cause) in causes.iter().enumerate() {
        gains
            .push(share(&measure(number, Half::Choosing)?) - share(&before(cause, Half::Choosing)));
        bar.inc(1);
    }
    let best = gains.iter().copied().fold(0.0, f64::max);
    let Some(number) = gains
        .iter()
        .position(|gain| *gain >= LEAST_GAIN.max(best - NEARLY_AS_GOOD))
    else {
        return Ok(None);
    };

    // One cause alone is put to the other half, so its interval means what it says.
    let cause = &causes[number];
    let (before, after) = (
        before(cause, Half::Confirming),
        measure(number, Half::Confirming)?,
    );
    let is_clear =
        |gain: &Estimate| gain.mean >= LEAST_GAIN && gain.low > 0.0 && share(&after) >= PROBE_FLOOR;
    Ok(paired_difference(&after, &before)
        .filter(is_clear)
        .map(|gain| Mend {
            change: cause.change.clone(),
            depth: cause.depth,
            before: share(&before),
            after: share(&after),
            gain,
            prompts: after.len(),
            settings: cause.settings.clone(),
            help: cause.help.clone(),
        }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cause is its hits in 40 guesses on every choosing text, and on every confirming one.
    fn chosen(hits: &[[usize; 2]]) -> Option<String> {
        let tallies = |tokens, texts| vec![Tally { steps: 40, tokens }; texts];
        let cause = |number: usize| Cause {
            change: number.to_string(),
            trial: (),
            depth: 1,
            settings: serde_json::Map::new(),
            help: String::new(),
        };
        let causes: Vec<_> = (0..hits.len()).map(cause).collect();
        let measure = |number: usize, half: Half| Ok(tallies(hits[number][half as usize], 8));
        confirmed(&causes, &[tallies(4, 16)], measure)
            .unwrap()
            .map(|mend| mend.change)
    }

    #[test]
    fn a_mend_must_help_on_the_texts_that_did_not_choose_it() {
        assert_eq!(chosen(&[[5, 5], [20, 20]]).unwrap(), "1");
        assert_eq!(
            chosen(&[[19, 19], [20, 20]]).unwrap(),
            "0",
            "the likelier cause"
        );
        assert_eq!(chosen(&[[20, 5], [12, 20]]), None, "only luck");
        assert_eq!(chosen(&[[8, 8]]), None, "still dead");
    }
}
