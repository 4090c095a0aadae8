//! llama.cpp's routes and fields. It never names its draft, and `/props` says that it has none.

use serde::Deserialize;
use serde_json::json;

use super::completion::{Arrival, Request};
use super::{
    Completion, Description, Dialect, Family, Http, LIKELIEST_TOKENS, ModelCard, Served, Sizes,
    Snapshot, Speculation, Tokens,
};
use crate::error::Result;
use crate::support::text::join;

const COMPLETION: &str = "/completion";
/// A commit, a type of speculation that it takes, and the one that it runs in its place.
const STUBS: [(&str, &str, &str); 1] = [("3c585b3", "draft-eagle3", "draft-simple")];
const MOST_DRAFT_TOKENS: u32 = 1 << 10;

pub struct LlamaCpp;

#[derive(Deserialize)]
pub struct Meta {
    n_embd: usize,
    n_vocab: usize,
    n_params: u64,
    size: Option<u64>,
    n_ctx: Option<usize>,
}

#[derive(Deserialize)]
struct Props {
    build_info: Option<String>,
    model_path: Option<String>,
    eos_token: Option<String>,
    total_slots: Option<usize>,
}

#[derive(Deserialize)]
struct Slot {
    speculative: Option<bool>,
    #[serde(default)]
    is_processing: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    content: String,
    tokens: Vec<u32>,
    tokens_predicted: u32,
    stop: bool,
    timings: Timings,
    generation_settings: Settings,
    completion_probabilities: Vec<Position>,
}

/// Running totals, which are left out until something is drafted.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Timings {
    draft_n: u32,
    draft_n_accepted: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// What was asked for at launch, whether or not it runs.
    #[serde(rename = "speculative.types")]
    types: String,
}

#[derive(Deserialize)]
struct Position {
    top_logprobs: Vec<Candidate>,
}

#[derive(Deserialize)]
struct Candidate {
    id: u32,
    logprob: f64,
}

/// The verify steps of a reply, told apart by the growth of its totals from one token to the next.
#[derive(Default)]
struct Rounds {
    totals: Timings,
    drafts: usize,
    histogram: Vec<u32>,
    longest_draft: Option<usize>,
}

impl Dialect for LlamaCpp {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description> {
        let props: Props = http.get("/props")?;
        let speculates = slots(http)?.iter().filter_map(|s| s.speculative).max();
        // Only a reply names the types.
        let body = json!({"prompt": "Hello", "n_predict": 1, "cache_prompt": false});
        let settings = http.post::<Event>(COMPLETION, &body)?.generation_settings;
        let build = props.build_info.as_deref().unwrap_or_default();
        let asked = || (settings.types.split(',')).filter(|name| !["", "none"].contains(name));
        let method = Some(join(asked().map(|name| really_run(build, name))))
            .filter(|names| !names.is_empty());
        Ok(Description {
            why_not_speculating: match method {
                Some(_) => format!(
                    "it was asked for {}, and no slot has a draft: either the draft was rejected \
                     for its vocabulary, or none was given with -md",
                    join(asked())
                ),
                None => "it was started with no --spec-type, and no slot has a draft".to_owned(),
            },
            method,
            speculates,
            target: Served::new(props.model_path, None),
            sizes: card.meta.as_ref().map(|meta| Sizes {
                hidden: meta.n_embd,
                vocab: meta.n_vocab,
                parameters: meta.n_params,
                bytes: meta.size,
                end_token: props.eos_token,
            }),
            release: props.build_info,
            context_length: card.meta.as_ref().and_then(|meta| meta.n_ctx),
            most_requests: props.total_slots,
            ..Description::blank(Family::LlamaCpp)
        })
    }

    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>> {
        let body = json!({"content": text, "add_special": false});
        let reply: Option<Tokens> = http.optional("/tokenize", Some(&body))?;
        Ok(reply.map(|reply| reply.tokens))
    }

    fn generate(&self, http: &Http, request: Request) -> Result<Completion> {
        let sampling = request.sampling;
        let body = json!({
            "prompt": request.prompt,
            "n_predict": request.max_new_tokens,
            // In the other engines' order, and without its default penalties and min-p.
            "samplers": ["temperature", "top_k", "top_p"],
            "temperature": sampling.temperature,
            "top_k": sampling.top_k(),
            "top_p": sampling.top_p,
            "seed": sampling.seed,
            "cache_prompt": false,
            "return_tokens": true,
            "timings_per_token": true,
            "stream": true,
        });
        let (mut arrival, mut rounds) = (Arrival::start(request), Rounds::default());
        http.stream(COMPLETION, &body, |event: Event| {
            // A token that ends inside a character has no event.
            let tokens = event.tokens_predicted as usize;
            rounds.observe(event.timings, tokens <= arrival.tokens + 1);
            (arrival.tokens, arrival.is_finished) = (tokens, event.stop);
            arrival.ids.extend(event.tokens);
            arrival.text += &event.content;
            arrival.advanced()
        })?;
        arrival.finish(http, COMPLETION, |tokens| Some(rounds.speculation(tokens)))
    }

    fn likeliest(&self, http: &Http, prompt: &[u32]) -> Result<Vec<(u32, f64)>> {
        let body = json!({
            "prompt": prompt,
            "n_predict": 1,
            "temperature": 0,
            "n_probs": LIKELIEST_TOKENS,
            "cache_prompt": false,
        });
        let reply: Event = http.post(COMPLETION, &body)?;
        let first = reply.completion_probabilities.into_iter().take(1);
        let candidates = first.flat_map(|position| position.top_logprobs);
        Ok(candidates.map(|token| (token.id, token.logprob)).collect())
    }

    /// Not from `/metrics`, a reading of which resets the rates that it shows to its owner.
    fn snapshot(&self, http: &Http) -> Result<Snapshot> {
        Ok(Snapshot {
            is_busy: slots(http)?.iter().any(|slot| slot.is_processing),
            ..Snapshot::default()
        })
    }
}

fn really_run<'a>(build: &str, asked: &'a str) -> &'a str {
    let stub = (STUBS.iter()).find(|(commit, stub, _)| build.contains(commit) && *stub == asked);
    stub.map_or(asked, |(.., other)| other)
}

fn slots(http: &Http) -> Result<Vec<Slot>> {
    Ok(http.optional("/slots", None)?.unwrap_or_default())
}

impl Rounds {
    fn observe(&mut self, totals: Timings, is_one_step: bool) {
        let drafted = totals.draft_n.saturating_sub(self.totals.draft_n);
        let accepted = (totals.draft_n_accepted).saturating_sub(self.totals.draft_n_accepted);
        if drafted == 0 {
            return;
        }
        self.totals = totals;
        self.drafts += 1;
        if is_one_step && drafted <= MOST_DRAFT_TOKENS {
            let bins = self.histogram.len().max(drafted as usize + 1);
            self.histogram.resize(bins, 0);
            self.histogram[accepted.min(drafted) as usize] += 1;
            self.longest_draft = Some(bins - 1);
        }
    }

    fn speculation(&self, tokens: usize) -> Speculation {
        let accepted = Some(self.totals.draft_n_accepted as usize);
        Speculation {
            longest_draft: self.longest_draft,
            ..Speculation::new(tokens, self.drafts, accepted).with_histogram(&self.histogram)
        }
    }
}
