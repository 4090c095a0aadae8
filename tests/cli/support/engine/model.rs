//! The made-up model: its likeliest token is a hash of all before it, and verify steps accept
//! `ACCEPTED` in turn.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Launch, Quirk, State};

/// Over `NEW_TOKENS` this is an acceptance length of exactly 2.
const ACCEPTED: [usize; 4] = [2, 0, 1, 1];
/// Where the output of an engine that `Strays` leaves the plain one.
const STRAYS_AT: usize = 5;

pub struct Output {
    pub ids: Vec<u32>,
    /// As engines count them: those of the last step too, however few of them were returned.
    pub accepted: Vec<usize>,
    pub finish_reason: &'static str,
    pub cached_tokens: usize,
}

fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

fn ids_in(list: &Value) -> Vec<u32> {
    serde_json::from_value(list.clone()).unwrap()
}

impl Launch {
    fn likeliest(&self, context: &[u32]) -> [(u32, f64); 3] {
        let scripted = self.script.iter().find_map(|result| {
            let text = [ids_in(&result["prompt_ids"]), ids_in(&result["output_ids"])].concat();
            text.strip_prefix(context)?.first().copied()
        });
        let best = scripted.unwrap_or((hash(context) % 90) as u32);
        let second = match (self.has(Quirk::Wavers), self.has(Quirk::Unsure)) {
            (true, _) => -0.8,
            (_, true) => -1.5,
            _ => -4.0,
        };
        [(best, -0.7), (best + 1, second), (best + 2, -9.0)]
    }

    fn accepts(&self, prompt: &Value, step: usize) -> usize {
        let scripted = self.script.iter().find(|r| r["prompt_ids"] == *prompt);
        let drafts = scripted.and_then(|result| result["accepted"][step].as_u64());
        drafts.map_or(ACCEPTED[step % ACCEPTED.len()], |drafts| drafts as usize)
    }

    /// After each token of `prompt`.
    pub(super) fn likeliest_along(&self, prompt: &Value) -> Vec<[(u32, f64); 3]> {
        let ids = ids_in(prompt);
        let after = |length| self.likeliest(&ids[..length]);
        (1..=ids.len()).map(after).collect()
    }

    fn sample(&self, context: &[u32], temperature: f64, seed: usize) -> u32 {
        let [(best, first), (other, second), _] = self.likeliest(context);
        let chance = 1.0 / (1.0 + ((first - second) / temperature).exp());
        if (hash((context, seed)) as f64) < chance * u64::MAX as f64 {
            other
        } else {
            best
        }
    }
}

impl State {
    /// `limit`, `temperature` and `salt` are as the request has them.
    pub(super) fn generate(
        &mut self,
        prompt: &Value,
        [limit, temperature, salt]: [&Value; 3],
    ) -> Output {
        let launch = &self.launch;
        let limit = limit.as_u64().unwrap() as usize;
        let end = launch.quirks.iter().find_map(|quirk| match quirk {
            Quirk::EndsAfter(tokens) if *tokens < limit => Some(*tokens),
            _ => None,
        });
        let length = end.unwrap_or(limit);
        let mut accepted = Vec::new();
        let mut is_drafted = vec![false];
        while is_drafted.len() < length
            && launch.method.is_some()
            && !launch.has(Quirk::DraftsNothing)
        {
            let drafts = launch.accepts(prompt, accepted.len());
            accepted.push(drafts);
            is_drafted.extend((0..=drafts).map(|place| place < drafts));
        }
        let mut context = ids_in(prompt);
        let prompt_tokens = context.len();
        for position in 0..length {
            let is_greedy = position > 0 && launch.has(Quirk::VerifiesGreedily);
            let temperature = temperature.as_f64().filter(|_| !is_greedy).unwrap_or(0.0);
            let is_wrong = (position == STRAYS_AT && launch.has(Quirk::Strays))
                || (is_drafted.get(position) == Some(&true) && launch.has(Quirk::Simulates));
            context.push(launch.sample(&context, temperature, self.outputs) + u32::from(is_wrong));
        }
        let salt = Some(salt).filter(|_| !launch.has(Quirk::IgnoresTheSalt));
        let is_new = self.cache.insert(format!("{salt:?}{prompt}"));

        self.outputs += 1;
        self.totals.tokens += length;
        self.totals.accepted.extend(&accepted);
        for quirk in &mut self.launch.quirks {
            if let Quirk::Shared(left @ 1..) = quirk {
                *left -= 1;
                self.totals.tokens += 41;
                self.totals.accepted.extend([3; 10]);
            }
        }
        Output {
            ids: context.split_off(prompt_tokens),
            accepted,
            finish_reason: if end.is_some() { "stop" } else { "length" },
            cached_tokens: if is_new { 0 } else { prompt_tokens - 1 },
        }
    }
}

impl Output {
    pub fn histogram(&self, steps: usize) -> Vec<usize> {
        let with = |drafts| self.accepted.iter().filter(|n| **n == drafts).count();
        (0..=steps).map(with).collect()
    }

    /// The places in `ids` of each step's tokens, the prefill's first.
    pub fn steps(&self) -> Vec<std::ops::Range<usize>> {
        let mut sizes = [0].iter().chain(&self.accepted);
        let mut steps = Vec::new();
        let mut start = 0;
        while start < self.ids.len() {
            let end = self.ids.len().min(start + 1 + sizes.next().unwrap_or(&0));
            steps.push(start..end);
            start = end;
        }
        steps
    }
}
