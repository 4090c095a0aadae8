//! Climbs from the draft as it is to the best way to read it, one change at a time. It sees only the
//! texts that choose, so nothing here is evidence.

use std::collections::HashMap;

use super::change::{Cause, Change};
use super::taps::Taps;
use super::token_map::{self, Guess, Remap, TokenMap};
use crate::error::Result;
use crate::runtime::{Draft, Reading, Variation, agreement};
use crate::support::progress;
use crate::trial::statistics::{Tally, share};

/// A guess earns something if the target's token is among this many.
const RANKS: usize = 8;
/// What a change must add to the score. Among a hundred harmless ones the best adds about 0.01.
const LEAST_FIRST_GAIN: f64 = 0.02;
const LEAST_LATER_GAIN: f64 = 0.005;
/// A plainer way is preferred to the best one, if it scores only this much less.
const NEARLY_AS_GOOD: f64 = 0.012;
/// Under this a draft is dead, and may have two faults of which neither fix shows alone.
const DEAD_SCORE: f64 = 0.25;
const MOST_CHANGES: usize = 8;
/// Successive halving: on this many texts, all but this many of the candidates are dropped.
const CUTS: [(usize, usize); 2] = [(2, 24), (4, 6)];

/// One way to run the draft.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub taps: Vec<usize>,
    /// Places in `Search::causes`, ascending.
    causes: Vec<usize>,
}

/// A variant and the reading of its token map, with the depth at which they are to be judged.
#[derive(Clone)]
pub struct Candidate {
    pub variant: Variant,
    remap: Remap,
    pub depth: usize,
}

pub struct Search<'a> {
    pub draft: &'a Draft,
    pub taps: Taps<'a>,
    pub causes: Vec<Cause>,
    pub token_map: TokenMap<'a>,
    pub readings: &'a [Reading],
    /// Whether every variant gets every text.
    pub is_thorough: bool,
    /// For each variant and depth, those on the first so many texts.
    pub guesses: HashMap<(Variant, usize), Vec<Vec<Guess>>>,
}

impl Search<'_> {
    pub fn as_it_is(&self, depth: usize) -> Candidate {
        Self::with_taps(self.taps.present, depth)
    }

    /// The unchanged draft, given other hidden states.
    pub fn with_taps(taps: &[usize], depth: usize) -> Candidate {
        Candidate {
            variant: Variant {
                taps: taps.to_vec(),
                causes: Vec::new(),
            },
            remap: Remap::Unchanged,
            depth,
        }
    }

    /// What is worth confirming, the fullest first: none, one, or one for each depth.
    pub fn run(&mut self) -> Result<Vec<Candidate>> {
        let start = self.as_it_is(1).variant;
        let mut best = start.clone();
        let all = self.readings.len();
        for _ in 0..MOST_CHANGES {
            let least = if best == start {
                LEAST_FIRST_GAIN
            } else {
                LEAST_LATER_GAIN
            };
            let mut neighbours = self.neighbours(&best);
            if self.score(&best, 1, all)?.0 < DEAD_SCORE {
                neighbours.extend(self.with_two_gross_causes(&best));
            }
            let to_beat = self.score(&best, 1, all)?.0 - self.handicap(&best) + least;
            match self.best_of(neighbours)? {
                Some((score, next)) if score - self.handicap(&next) >= to_beat => best = next,
                _ => break,
            }
        }
        let best = self.plainest(best)?;

        let mut candidates = Vec::from_iter(self.best_at_the_second_guess(&best)?);
        let remap = self.score(&best, 1, all)?.1;
        if best != start || remap != Remap::Unchanged {
            candidates.push(Candidate {
                variant: best,
                remap,
                depth: 1,
            });
        }
        Ok(candidates)
    }

    /// One more change to `best`, which costs its first guess nothing.
    fn best_at_the_second_guess(&mut self, best: &Variant) -> Result<Option<Candidate>> {
        let all = self.readings.len();
        let mut found: Option<(f64, Candidate)> = None;
        for variant in self.with_each_cause(best, 2) {
            let (score, remap) = self.score(&variant, 2, all)?;
            let to_beat = match &found {
                Some((score, _)) => score + NEARLY_AS_GOOD,
                None => self.score(best, 2, all)?.0 + LEAST_FIRST_GAIN,
            };
            if score >= to_beat
                && self.score(&variant, 1, all)?.0 >= self.score(best, 1, all)?.0 - NEARLY_AS_GOOD
            {
                found = Some((
                    score,
                    Candidate {
                        variant,
                        remap,
                        depth: 2,
                    },
                ));
            }
        }
        Ok(found.map(|(_, candidate)| candidate))
    }

    /// The share of first guesses that are right with the unchanged draft, on the texts that choose.
    pub fn agreement(&mut self, taps: &[usize]) -> Result<f64> {
        let Candidate {
            variant,
            remap,
            depth,
        } = Self::with_taps(taps, 1);
        self.score(&variant, depth, self.readings.len())?;
        let by_text = self.guesses[&(variant, depth)].iter();
        Ok(share(&Vec::from_iter(
            by_text.map(|guesses| self.tally(guesses, &remap)),
        )))
    }

    /// For each text, the first guesses that are right.
    pub fn tallies(&self, candidate: &Candidate, readings: &[Reading]) -> Result<Vec<Tally>> {
        let draft = varied(self.draft, &self.causes, &candidate.variant)?;
        let tally = |reading| {
            let guesses = guesses(&draft, &candidate.variant, reading, candidate.depth)?;
            Ok(self.tally(&guesses, &candidate.remap))
        };
        readings.iter().map(tally).collect()
    }

    fn tally(&self, guesses: &[Guess], remap: &Remap) -> Tally {
        let is_right = |guess| self.token_map.rank(guess, remap) == Some(0);
        Tally::of_guesses(&Vec::from_iter(guesses.iter().map(is_right)))
    }

    /// The edits that would make the draft run as `candidate`.
    pub fn changes(&self, candidate: &Candidate) -> Vec<Change> {
        let mut changes = self.taps.changes_to(&candidate.variant.taps);
        changes.extend(
            candidate
                .variant
                .causes
                .iter()
                .map(|at| self.causes[*at].change.clone()),
        );
        let remap = self.token_map.describe(&candidate.remap);
        changes.extend(
            remap.map(|(name, help)| Change::new(name, help).fixed_by(candidate.remap.fix())),
        );
        changes
    }

    pub fn changes_the_embedding(&self, candidate: &Candidate) -> bool {
        let mut variations = candidate
            .variant
            .causes
            .iter()
            .map(|at| self.causes[*at].variation);
        variations.any(|variation| matches!(variation, Variation::OtherEmbedding))
    }

    /// The single changes that every search tries, by name.
    pub fn tried(&self, has_a_token_map: bool) -> Vec<String> {
        let mut likely = self.taps.likely_for(self.taps.present);
        likely.retain(|taps| self.is_kept(taps));
        let last_change = |list: &Vec<usize>| Some(self.taps.changes_to(list).pop()?.name);
        let mut tried: Vec<String> = likely.iter().filter_map(last_change).collect();
        let moves = self.taps.one_step_from(self.taps.present);
        let single_moves = if moves.iter().all(|taps| self.is_kept(taps)) {
            self.taps.single_moves()
        } else {
            "each tap at the layers that the probe kept"
        };
        tried.extend((!likely.is_empty()).then(|| single_moves.to_owned()));
        tried.extend(self.causes.iter().map(Cause::kind));
        tried.dedup();
        tried.extend(
            token_map::TRIED
                .into_iter()
                .filter(|_| has_a_token_map)
                .map(str::to_owned),
        );
        tried
    }

    /// A probe may have had no room for every layer.
    fn is_kept(&self, taps: &[usize]) -> bool {
        self.readings.iter().all(|reading| reading.has(taps))
    }

    /// How many other variants have been run.
    pub fn variants(&self) -> usize {
        self.guesses.keys().filter(|(_, depth)| *depth == 1).count() - 1
    }

    /// The likeliest first.
    fn neighbours(&self, variant: &Variant) -> Vec<Variant> {
        let with_taps = |taps| Variant {
            taps,
            ..variant.clone()
        };
        let likely = self.taps.likely_for(&variant.taps);
        let mut others = self.taps.one_step_from(&variant.taps);
        others.retain(|list| !likely.contains(list));
        likely
            .into_iter()
            .map(with_taps)
            .chain(self.with_each_cause(variant, 1))
            .chain(others.into_iter().map(with_taps))
            .collect()
    }

    fn with_each_cause(&self, variant: &Variant, depth: usize) -> Vec<Variant> {
        let is_new = |at: &usize| self.causes[*at].depth == depth && !variant.causes.contains(at);
        let new = (0..self.causes.len()).filter(is_new);
        new.map(|cause| self.with_cause(variant, cause)).collect()
    }

    fn with_two_gross_causes(&self, variant: &Variant) -> Vec<Variant> {
        let variation = |at: usize| self.causes[at].variation;
        let gross = || (0..self.causes.len()).filter(move |at| variation(*at).is_gross());
        let pairs = gross().flat_map(|first| gross().map(move |second| (first, second)));
        pairs
            .filter(|(first, second)| {
                first < second && !variation(*first).excludes(variation(*second))
            })
            .map(|(first, second)| self.with_cause(&self.with_cause(variant, first), second))
            .collect()
    }

    /// In place of any that gives the same setting another value.
    fn with_cause(&self, variant: &Variant, cause: usize) -> Variant {
        let mut varied = variant.clone();
        let variation = self.causes[cause].variation;
        varied
            .causes
            .retain(|at| !self.causes[*at].variation.excludes(variation));
        varied.causes.push(cause);
        varied.causes.sort_unstable();
        varied
    }

    fn best_of(&mut self, mut variants: Vec<Variant>) -> Result<Option<(f64, Variant)>> {
        variants.retain(|variant| self.is_kept(&variant.taps));
        let cuts = CUTS.into_iter().filter(|_| !self.is_thorough);
        let (cuts, mut best): (Vec<_>, _) = (cuts.collect(), None);
        for (texts, kept) in cuts.into_iter().chain([(self.readings.len(), 1)]) {
            let bar = progress::items("looking for a fix", variants.len());
            let mut scored = Vec::new();
            for variant in variants {
                scored.push((self.score(&variant, 1, texts)?.0, variant));
                bar.inc(1);
            }
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            best = scored.first().cloned();
            variants = scored
                .into_iter()
                .take(kept)
                .map(|(_, variant)| variant)
                .collect();
        }
        Ok(best)
    }

    /// Undoes what the climb owes to noise, and takes the likelier value of a setting where that will do.
    fn plainest(&mut self, mut best: Variant) -> Result<Variant> {
        let all = self.readings.len();
        let enough = self.score(&best, 1, all)?.0 - NEARLY_AS_GOOD;
        'simplifying: loop {
            let with_taps = self.taps.plainer_than(&best.taps).into_iter();
            let mut plainer = self.usual_faults_before(&best);
            plainer.extend(with_taps.map(|taps| Variant {
                taps,
                ..best.clone()
            }));
            for place in 0..best.causes.len() {
                let mut without = best.clone();
                let cause = without.causes.remove(place);
                plainer.push(without);
                let is_rival = |other: &usize| {
                    self.causes[*other]
                        .variation
                        .excludes(self.causes[cause].variation)
                };
                plainer.extend(
                    (0..cause)
                        .filter(is_rival)
                        .map(|likelier| self.with_cause(&best, likelier)),
                );
            }
            plainer.retain(|variant| self.is_kept(&variant.taps));
            for variant in plainer {
                if self.score(&variant, 1, all)?.0 >= enough {
                    best = variant;
                    continue 'simplifying;
                }
            }
            return Ok(best);
        }
    }

    /// Each usual fault alone, as far as it is likelier than `variant`. Another change can hide one.
    fn usual_faults_before(&self, variant: &Variant) -> Vec<Variant> {
        let start = self.as_it_is(1).variant;
        let usual = (0..self.causes.len()).filter(|at| self.causes[*at].is_usual());
        let alone = usual.map(|at| self.with_cause(&start, at));
        let likelier = alone.take_while(|own| own != variant && *variant != start);
        likelier.collect()
    }

    /// On the first `texts` readings, with the token map that suits it best.
    fn score(&mut self, variant: &Variant, depth: usize, texts: usize) -> Result<(f64, Remap)> {
        let known = self.guesses.entry((variant.clone(), depth)).or_default();
        let texts = texts.min(self.readings.len());
        if known.len() < texts {
            let draft = varied(self.draft, &self.causes, variant)?;
            for reading in &self.readings[known.len()..texts] {
                known.push(guesses(&draft, variant, reading, depth)?);
            }
        }
        let guesses: Vec<&Guess> = known[..texts].iter().flatten().collect();
        let remap = self.token_map.best_for(&guesses);
        Ok((self.token_map.score(&guesses, &remap), remap))
    }

    fn handicap(&self, variant: &Variant) -> f64 {
        let each = variant.causes.iter().map(|at| self.causes[*at].handicap());
        each.sum()
    }
}

fn varied(draft: &Draft, causes: &[Cause], variant: &Variant) -> Result<Draft> {
    variant.causes.iter().try_fold(draft.clone(), |draft, at| {
        Ok(draft.varied(causes[*at].variation)?.unwrap_or(draft))
    })
}

fn guesses(
    draft: &Draft,
    variant: &Variant,
    reading: &Reading,
    depth: usize,
) -> Result<Vec<Guess>> {
    let rankings = agreement::rankings(draft, reading, &variant.taps, depth, RANKS)?;
    let both = rankings.into_iter().zip(&reading.choices[depth - 1..]);
    Ok(both
        .map(|(rows, choice)| Guess {
            rows,
            choice: *choice,
        })
        .collect())
}
