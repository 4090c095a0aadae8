//! The routes and fields of `trtllm-serve`. It says nothing of its draft, and only the mean that
//! comes with a reply shows that it speculates.

use serde::Deserialize;
use serde_json::json;

use super::flags::spelling;
use super::releases::ID;
use crate::engine::live::{
    Advice, Arrival, Client, Completion, Counters, Description, Http, Likeliest, ModelCard,
    Request, Served, Snapshot, Terms, release,
};
use crate::error::Result;

const COMPLETIONS: &str = "/v1/completions";

static TERMS: Terms = Terms {
    engine: ID,
    spells: |method, name| spelling(method) == name,
    method_flag: None,
    drafts_trees: true,
    context_length_flag: "--max_seq_len",
    draft_quantisation_flag: "speculative_model",
    unfollowed_flags: &[],
    advice: Advice {
        for_own_counters: "use a release whose replies have `avg_decoded_tokens_per_iter`",
        lossy_settings: "`use_relaxed_acceptance_for_thinking`",
        draft_length_flag: "`max_draft_len`",
        ..Advice::GENERAL
    },
};

struct Routes {
    model: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    choices: Vec<Choice>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Choice {
    token_ids: Option<Vec<u32>>,
    finish_reason: Option<String>,
    /// The output's tokens over the target's passes, the prefill among them.
    avg_decoded_tokens_per_iter: Option<f64>,
}

#[derive(Deserialize)]
struct Usage {
    completion_tokens: u32,
    #[serde(default)]
    prompt_tokens_details: serde_json::Value,
}

pub fn of(card: &ModelCard) -> Option<Box<dyn Client>> {
    let model = card.id.clone();
    (card.owned_by.as_deref()? == "tensorrt_llm").then(|| Box::new(Routes { model }) as _)
}

impl Client for Routes {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description> {
        let release = release(http)?;
        // Of a folder it gives only the last part, which proves nothing.
        let repository = Some(card.id.clone()).filter(|name| name.contains('/'));
        Ok(Description {
            release,
            target: Served::new(repository, None),
            ..Description::blank(&TERMS)
        })
    }

    fn tokenize(&self, _: &Http, _: &str) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    fn generate(&self, http: &Http, request: Request) -> Result<Completion> {
        // It refuses any field that it does not know, and has none to salt its prefix cache.
        let body = json!({
            "model": self.model,
            "prompt": request.prompt,
            "max_tokens": request.max_new_tokens,
            "temperature": request.sampling.temperature,
            "top_k": request.sampling.top_k.unwrap_or(0),
            "top_p": request.sampling.top_p,
            "seed": request.sampling.seed,
            // It gives either the text or the ids.
            "detokenize": false,
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        let mut arrival = Arrival::start(request);
        let mut mean = None;
        let mut finish_reason = None;
        http.stream(COMPLETIONS, &body, |event: Event| {
            for choice in event.choices {
                arrival.ids.extend(choice.token_ids.into_iter().flatten());
                mean = choice.avg_decoded_tokens_per_iter;
                finish_reason = choice.finish_reason;
            }
            arrival.tokens = arrival.ids.len();
            if let Some(usage) = event.usage {
                arrival.tokens = usage.completion_tokens as usize;
                arrival.was_cached =
                    usage.prompt_tokens_details["cached_tokens"].as_u64() > Some(0);
                arrival.is_cut = finish_reason.as_deref() == Some("length");
                arrival.is_finished = arrival.is_cut || finish_reason.as_deref() == Some("stop");
            }
            arrival.advanced()
        })?;
        let counters = mean.and_then(|mean| counters(arrival.tokens, mean));
        arrival.finish(http, COMPLETIONS, counters)
    }

    /// Its log probabilities are keyed by text, from which no id can be had.
    fn likeliest(&self, _: &Http, _: &[u32], _: usize) -> Result<Vec<Likeliest>> {
        Ok(Vec::new())
    }

    /// Not from `/metrics`, a reading of which takes the statistics away from its owner.
    fn snapshot(&self, _: &Http) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

fn counters(tokens: usize, mean: f64) -> Option<Counters> {
    let passes = (mean >= 1.0).then(|| (tokens as f64 / mean).round() as usize)?;
    // A draft of which nothing is accepted looks like none.
    let drafts = if passes < tokens {
        passes.checked_sub(1).filter(|steps| *steps > 0)?
    } else {
        0
    };
    Some(Counters {
        drafts,
        ..Counters::default()
    })
}
