//! llama.cpp's routes and fields. It never names its draft, and `/props` says that it has none.

use serde::Deserialize;
use serde_json::json;

use super::releases::ID;
use crate::engine::live::{
    Advice, Arrival, Client, Completion, Counters, Description, Http, LIKELIEST_TOKENS, Likeliest,
    ModelCard, Request, Served, Sizes, Snapshot, Speculation, Terms, reached, tokenize,
};
use crate::error::Result;
use crate::pair::Method;
use crate::support::text::join;

const COMPLETION: &str = "/completion";
/// A commit, a type of speculation that it takes, and the one that it runs in its place.
const STUBS: [(&str, &str, &str); 1] = [("3c585b3", "draft-eagle3", "draft-simple")];
const MOST_DRAFT_TOKENS: u32 = 1 << 10;

static TERMS: Terms = Terms {
    engine: ID,
    spells: |method, name| match method {
        Method::Standalone => name == "draft-simple",
        _ => name.trim_start_matches("draft-").parse() == Ok(method),
    },
    method_flag: Some("--spec-type"),
    drafts_trees: false,
    context_length_flag: "--ctx-size",
    // The file decides it.
    draft_quantisation_flag: "--model-draft",
    unfollowed_flags: &[],
    advice: Advice {
        draft_length_flag: "--spec-draft-n-max",
        ..Advice::GENERAL
    },
};

struct Routes;

#[derive(Deserialize)]
struct Meta {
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
    /// The drafted tokens that the last verify step accepted.
    last_accepted: usize,
    /// The length of the output at the end of that step.
    last_end: usize,
}

pub fn of(card: &ModelCard) -> Option<Box<dyn Client>> {
    (card.owned_by.as_deref()? == "llamacpp").then(|| Box::new(Routes) as _)
}

impl Client for Routes {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description> {
        let meta = Option::<Meta>::deserialize(&card.meta);
        let meta = meta.map_err(|cause| http.unusable("/v1/models", cause))?;
        let props: Props = http.get("/props")?;
        let speculates = slots(http)?.iter().filter_map(|s| s.speculative).max();
        // Only a reply names the types.
        let body = json!({"prompt": "Hello", "n_predict": 1, "cache_prompt": false});
        let settings = http.post::<Event>(COMPLETION, &body)?.generation_settings;
        let build = props.build_info.as_deref().unwrap_or_default();
        let asked = || {
            settings
                .types
                .split(',')
                .filter(|name| !["", "none"].contains(name))
        };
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
            sizes: meta.as_ref().map(|meta| Sizes {
                hidden: meta.n_embd,
                vocab: meta.n_vocab,
                parameters: meta.n_params,
                bytes: meta.size,
                end_token: props.eos_token,
            }),
            release: props.build_info,
            context_length: meta.as_ref().and_then(|meta| meta.n_ctx),
            most_requests: props.total_slots,
            ..Description::blank(&TERMS)
        })
    }

    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>> {
        let body = json!({"content": text, "add_special": false});
        tokenize(http, &body)
    }

    fn generate(&self, http: &Http, request: Request) -> Result<Completion> {
        let sampling = request.sampling;
        let limit = request.max_new_tokens;
        let body = json!({
            "prompt": request.prompt,
            "n_predict": limit + request.lookahead,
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
        let mut arrival = Arrival::start(request);
        let mut rounds = Rounds::default();
        let mut generated = 0;
        http.stream(COMPLETION, &body, |event: Event| {
            // A token that ends inside a character has no event.
            let tokens = event.tokens_predicted as usize;
            if generated < limit {
                rounds.observe(event.timings, generated, tokens);
            }
            if tokens <= limit {
                arrival.ids.extend(event.tokens);
                arrival.text += &event.content;
            }
            (generated, arrival.tokens, arrival.is_finished) =
                (tokens, tokens.min(limit), event.stop);
            arrival.advanced()
        })?;
        Ok(Completion {
            speculation: Some(rounds.speculation(generated, limit)),
            ..arrival.finish(http, COMPLETION, None)?
        })
    }

    /// It scores no prompt. Its cache makes one place after another cheap.
    fn likeliest(&self, http: &Http, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>> {
        if places > 1 {
            return Ok(Vec::new());
        }
        let body = json!({
            "prompt": prompt,
            "n_predict": 1,
            "temperature": 0,
            "n_probs": LIKELIEST_TOKENS,
            "cache_prompt": true,
            // A token that is a part of a character gets an error, or no probabilities. Those that
            // it gives are from before the grammar.
            "grammar": r#"root ::= "a""#,
        });
        let reply: Event = http.post(COMPLETION, &body)?;
        let first = reply.completion_probabilities.into_iter().take(1);
        let candidates = first.flat_map(|position| position.top_logprobs);
        Ok(vec![
            candidates.map(|token| (token.id, token.logprob)).collect(),
        ])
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
    let stub = STUBS
        .iter()
        .find(|(commit, stub, _)| build.contains(commit) && *stub == asked);
    stub.map_or(asked, |(.., other)| other)
}

fn slots(http: &Http) -> Result<Vec<Slot>> {
    Ok(http.optional("/slots", None)?.unwrap_or_default())
}

impl Rounds {
    /// An event has taken the output from `before` tokens to `now`.
    fn observe(&mut self, totals: Timings, before: usize, now: usize) {
        let drafted = totals.draft_n.saturating_sub(self.totals.draft_n);
        let accepted = totals
            .draft_n_accepted
            .saturating_sub(self.totals.draft_n_accepted);
        if drafted == 0 {
            return;
        }
        self.totals = totals;
        self.drafts += 1;
        self.last_accepted = accepted.min(drafted) as usize;
        self.last_end = before + self.last_accepted + 1;
        if now <= before + 1 && drafted <= MOST_DRAFT_TOKENS {
            let bins = self.histogram.len().max(drafted as usize + 1);
            self.histogram.resize(bins, 0);
            self.histogram[accepted.min(drafted) as usize] += 1;
            self.longest_draft = Some(bins - 1);
        }
    }

    /// `generated` includes what was asked for beyond `limit`, so that the last step is whole.
    fn speculation(&self, generated: usize, limit: usize) -> Speculation {
        let after_the_end_token = self
            .last_end
            .saturating_sub(generated)
            .min(self.last_accepted);
        let kept = self.last_accepted - after_the_end_token;
        let counted = generated.min(limit.max(self.last_end));
        let accepted = (self.totals.draft_n_accepted as usize).saturating_sub(after_the_end_token);
        let counters = Counters {
            drafts: self.drafts,
            accepted: Some(accepted),
            reached: reached(&self.histogram),
        };
        let mut speculation = Speculation {
            longest_draft: self.longest_draft,
            past_the_limit: (counted > limit).then_some(kept),
            ..Speculation::new(counted.saturating_sub(1), counters)
        };
        speculation.forget(kept..self.last_accepted);
        speculation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Steps of three drafts that accept 1 and then 3, and so end at tokens 3 and 7.
    fn counted(generated: usize, limit: usize) -> (usize, usize, Vec<usize>) {
        let mut rounds = Rounds::default();
        for (before, draft_n, draft_n_accepted) in [(1, 3, 1), (3, 6, 4)] {
            let totals = Timings {
                draft_n,
                draft_n_accepted,
            };
            rounds.observe(totals, before, before + 1);
        }
        let counted = rounds.speculation(generated, limit);
        (counted.steps, counted.tokens, counted.reached)
    }

    #[test]
    fn the_last_step_counts_whole_at_the_limit_and_only_up_to_an_end_token() {
        assert_eq!(counted(8, 5), (2, 6, vec![2, 1, 1]));
        assert_eq!(counted(5, 48), (2, 4, vec![2, 0, 0]));
        assert_eq!(counted(9, 48), (4, 8, vec![2, 1, 1]));
    }
}
