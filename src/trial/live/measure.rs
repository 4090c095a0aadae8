//! One mode on a live server: each prompt's counters, and its output beside the baseline's.

use std::collections::HashMap;

use super::connect::Connected;
use super::divergence::{self, Divergence, Output};
use super::prompts::Prompts;
use super::steps::Written;
use super::verification::{FIRST_VERIFIED, Verification};
use crate::engine::live::{Request, Sampling, Speculation};
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::pair::ModeTable;
use crate::support::digest::Digest;
use crate::support::text::{count, some_of};
use crate::support::{progress, threads};
use crate::trial::looping;
use crate::trial::results::{Mode, PromptResult};
use crate::trial::setup::Encoded;
use crate::trial::statistics::{self, Tally};

/// For a request whose server-wide counters had other traffic in them.
const MOST_TRIES: usize = 3;

pub struct Measuring<'a> {
    served: &'a Connected,
    baseline: Option<&'a Connected>,
    prompts: &'a Prompts<'a>,
    draft_positions: Option<usize>,
    /// By prompt, since modes may share their prompts.
    plain: HashMap<Vec<u32>, Output>,
    /// Of every request that had counters, whether or not it looped.
    pub total: Speculation,
    /// The outputs of the default mode.
    pub written: Vec<Written>,
    has_counters: bool,
    has_counters_by_request: bool,
    saw_other_traffic: bool,
    /// Requests for which no try was free of it.
    left_out: usize,
    unjudged: Vec<String>,
    verification: Verification<'a>,
}

impl<'a> Measuring<'a> {
    pub fn new(
        served: &'a Connected,
        baseline: Option<&'a Connected>,
        prompts: &'a Prompts<'a>,
        draft_positions: Option<usize>,
    ) -> Self {
        Self {
            served,
            baseline,
            prompts,
            draft_positions,
            plain: HashMap::new(),
            total: Speculation::default(),
            written: Vec::new(),
            has_counters: false,
            has_counters_by_request: false,
            saw_other_traffic: false,
            left_out: 0,
            unjudged: Vec::new(),
            verification: Verification::new(served, prompts),
        }
    }

    /// Known once the first mode has run. The error says why not.
    pub fn can_run(&mut self, mode: &ModeTable) -> std::result::Result<(), String> {
        self.served.can_take(mode.batch())?;
        self.verification.can_sample(mode)?;
        if mode.batch() == 1 || self.has_counters_by_request {
            return Ok(());
        }
        Err(format!(
            "the server's counters do not tell concurrent requests apart; {}",
            self.served.server.description.terms.advice.for_own_counters
        ))
    }

    /// The inner error says why the mode does not count as run.
    pub fn run(
        &mut self,
        mode: &ModeTable,
        prompts: &[Encoded],
    ) -> Result<std::result::Result<Mode, String>> {
        // Prompts come again until the last batch is full.
        let filled = prompts.iter().cycle();
        let asks: Vec<Request> = (0..)
            .zip(filled.take(prompts.len().next_multiple_of(mode.batch())))
            .map(|(seed, prompt)| Request {
                lookahead: self.served.tree.depth(),
                ..Request::new(
                    &prompt.ids,
                    self.prompts.plan.max_new_tokens,
                    Sampling::of(mode, seed),
                )
            })
            .collect();
        let bar = progress::items(&mode.name().to_string(), asks.len());
        let mut results = Vec::new();
        let mut counted = Vec::new();
        let mut reach = 0;
        let mut replies = Vec::new();
        let mut unvouched = Vec::new();
        for (batch, prompts) in asks.chunks(mode.batch()).zip(prompts.chunks(mode.batch())) {
            let outputs = self.ask(batch)?;
            let unlooped = self.without_loops(batch, &outputs)?;
            for (index, Encoded { prompt, ids }) in prompts.iter().enumerate() {
                let output = &outputs[index];
                let speculation = &unlooped[index];
                let divergence = self.beside_the_baseline(&batch[index], output)?;
                let place = replies.len() + index;
                match divergence {
                    None => unvouched.push((place, FIRST_VERIFIED)),
                    Some(Divergence::NearTie(at)) => {
                        unvouched.push((place, at.max(FIRST_VERIFIED) + 1))
                    }
                    Some(Divergence::Unjudged) => self.unjudged.push(prompt.id.clone()),
                    Some(Divergence::None | Divergence::Differs) => {}
                }
                let bytes: Vec<u8> = output.ids.iter().flat_map(|id| id.to_le_bytes()).collect();
                results.push(PromptResult {
                    id: prompt.id.clone(),
                    category: prompt.category.clone(),
                    output_tokens: output.completion.tokens,
                    output_digest: Digest::sha256(&bytes),
                    equals_plain: divergence
                        .filter(|divergence| *divergence != Divergence::Unjudged)
                        .map(|divergence| divergence == Divergence::None),
                    near_tie_at: match divergence {
                        Some(Divergence::NearTie(at)) => Some(at),
                        _ => None,
                    },
                    loops_from: looping::onset(&output.ids),
                    counted: speculation.into(),
                });
                counted.extend(Some(speculation.clone()).filter(|s| s.steps > 0));
                reach = reach.max(ids.len() + output.completion.tokens);
            }
            bar.inc(batch.len() as u64);
            replies.extend(batch.iter().copied().zip(outputs));
        }
        if *mode == ModeTable::default() {
            self.written = Written::all(&replies);
        }
        if mode.name().is_greedy() {
            let reply =
                |(place, from): (usize, usize)| (&replies[place].0, &replies[place].1, from);
            self.verification
                .examine_greedy(unvouched.into_iter().map(reply))?;
        } else if let Err(reason) = self.verification.examine_sampled(mode, &replies)? {
            return Ok(Err(reason));
        }
        let sum = Speculation::sum(&counted);
        let rate = |steps: &usize| statistics::rounded(*steps as f64 / sum.steps as f64);
        Ok(Ok(Mode {
            name: mode.name(),
            beyond_draft_positions: self.draft_positions.filter(|limit| *limit < reach),
            acceptance_length: statistics::acceptance_length(
                &counted.iter().map(Tally::from).collect::<Vec<_>>(),
            ),
            rate_by_depth: sum.reached.iter().map(rate).collect(),
            controls: Vec::new(),
            prompts: results,
        }))
    }

    /// Present unless the counters so far show the server speculating.
    pub fn idle_finding(&self) -> Option<Finding> {
        self.served
            .judge_counters(Some(&self.total).filter(|_| self.has_counters))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let traffic = self.saw_other_traffic.then(|| {
            let effect = match self.left_out {
                0 => "none of it is counted".to_owned(),
                requests => format!(
                    "{} that it overlapped did not count",
                    count(requests, "request")
                ),
            };
            let message = format!("the server had other traffic, and {effect}");
            Finding::new(
                Code::OtherTraffic,
                message,
                "test an idle server if you can",
            )
        });
        let unjudged = (!self.unjudged.is_empty()).then(|| {
            let message = format!(
                "the output diverges from the baseline's on {}, and the engine gives too few token \
                 ids or probabilities to tell whether rounding explains it",
                some_of(&self.unjudged)
            );
            Finding::new(
                Code::UnjudgedOutput,
                message,
                "compare those outputs by hand",
            )
        });
        let plain = self.plain.values();
        let plain = Speculation::sum(plain.filter_map(|o| o.completion.speculation.as_ref()));
        let speculates = self
            .baseline
            .and_then(|baseline| baseline.judge_counters(Some(&plain)));
        [traffic, unjudged, speculates]
            .into_iter()
            .flatten()
            .chain(self.verification.findings())
            .collect()
    }

    /// Sends the requests together. An output has counters only if they are its own.
    fn ask(&mut self, batch: &[Request]) -> Result<Vec<Output>> {
        let server = &self.served.server;
        // A server that is never idle gets one try.
        let mut tries = if self.left_out < MOST_TRIES {
            MOST_TRIES
        } else {
            1
        };
        let mut completions = loop {
            let before = server.snapshot()?;
            let replies = threads::map_requests(batch, |ask| server.generate(*ask));
            let mut completions = replies.into_iter().collect::<Result<Vec<_>>>()?;
            self.has_counters_by_request |= completions.iter().any(|c| c.speculation.is_some());
            let window = server.since(&before, &completions)?;
            self.saw_other_traffic |= window.other_traffic;
            tries -= 1;
            match (&mut completions[..], window.speculation) {
                _ if self.has_counters_by_request => {}
                ([only], Some(speculation)) => only.speculation = Some(speculation),
                _ if window.other_traffic && tries > 0 => continue,
                _ => self.left_out += usize::from(window.other_traffic),
            }
            break completions;
        };
        for completion in &mut completions {
            if self.has_counters_by_request && completion.speculation.is_none() {
                completion.speculation = Some(Speculation::plain(completion));
            }
            self.has_counters |= completion.speculation.is_some();
            self.total = Speculation::sum([&self.total].into_iter().chain(&completion.speculation));
        }
        Ok(completions
            .into_iter()
            .map(|c| Output::of(c, self.prompts))
            .collect())
    }

    /// Counters cover a whole reply, so one that loops is asked for again, up to its loop.
    fn without_loops(&mut self, batch: &[Request], outputs: &[Output]) -> Result<Vec<Speculation>> {
        let onsets: Vec<_> = outputs.iter().map(|o| looping::onset(&o.ids)).collect();
        let counters = |output: &Output| {
            let speculation = output.completion.speculation.clone();
            speculation
                .filter(|_| looping::onset(&output.ids).is_none())
                .unwrap_or_default()
        };
        if onsets.iter().all(Option::is_none) {
            return Ok(outputs.iter().map(counters).collect());
        }
        let shortened = batch.iter().zip(&onsets).map(|(ask, onset)| Request {
            max_new_tokens: onset.unwrap_or(ask.max_new_tokens),
            ..*ask
        });
        let again = self.ask(&shortened.collect::<Vec<_>>())?;
        // A step that reaches into the loop does not count.
        let before_the_loop = |(output, onset): (&Output, Option<usize>)| match onset {
            Some(_) => counters(output).within_the_limit(),
            None => counters(output),
        };
        Ok(again.iter().zip(onsets).map(before_the_loop).collect())
    }

    /// Absent with no baseline, or when sampling.
    fn beside_the_baseline(&mut self, ask: &Request, ours: &Output) -> Result<Option<Divergence>> {
        let Some(baseline) = self.baseline.filter(|_| ask.sampling.temperature == 0.0) else {
            return Ok(None);
        };
        if !self.plain.contains_key(ask.prompt) {
            let plain = baseline.server.generate(*ask)?;
            self.plain
                .insert(ask.prompt.to_vec(), Output::of(plain, self.prompts));
        }
        divergence::between(&baseline.server, ask.prompt, &self.plain[ask.prompt], ours).map(Some)
    }
}

impl From<&Speculation> for Tally {
    fn from(speculation: &Speculation) -> Self {
        Self {
            steps: speculation.steps,
            tokens: speculation.tokens,
        }
    }
}
