//! vLLM's routes and fields. It names its draft only in development mode.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::flags::{CONFIG, OVERRIDES};
use super::releases::ID;
use crate::engine::live::{
    Advice, Arrival, Client, Completion, Counters, Description, Drafting, Http, LIKELIEST_TOKENS,
    Likeliest, Metrics, ModelCard, Request, Served, Snapshot, Terms, last_places, reached, release,
    tokenize,
};
use crate::error::Result;
use crate::pair::{Method, TreeShape};

/// The values of `rejection_sample_method` that keep the target's distribution.
const EXACT_REJECTION: [&str; 4] = ["strict", "probabilistic", "standard", "block"];
const COMPLETIONS: &str = "/v1/completions";
const GENERATED: &str = "vllm:generation_tokens_total";
const DRAFTS: &str = "vllm:spec_decode_num_drafts_total";
const ACCEPTED: &str = "vllm:spec_decode_num_accepted_tokens_total";
const ACCEPTED_BY_POSITION: &str = "vllm:spec_decode_num_accepted_tokens_per_pos_total";

static TERMS: Terms = Terms {
    engine: ID,
    spells: |method, name| match method {
        Method::Nextn => name.ends_with("mtp"),
        _ => name.parse() == Ok(method),
    },
    method_flag: None,
    drafts_trees: false,
    context_length_flag: "--max-model-len",
    draft_quantisation_flag: CONFIG,
    unfollowed_flags: &[OVERRIDES],
    advice: Advice {
        for_own_counters: "start it with --per-request-spec-decode-metrics summary",
        for_shared_counters: "test it while it is idle and without --disable-log-stats",
        for_a_full_report: Some("VLLM_SERVER_DEV_MODE=1"),
        lossy_settings: "`rejection_sample_method`",
        ..Advice::GENERAL
    },
};

struct Routes {
    /// The name that requests must give.
    model: String,
}

#[derive(Deserialize)]
struct ServerInfo {
    vllm_config: Config,
}

#[derive(Deserialize)]
struct Config {
    model_config: ModelConfig,
    cache_config: Option<CacheConfig>,
    speculative_config: Option<SpeculativeConfig>,
}

#[derive(Deserialize)]
struct CacheConfig {
    cache_dtype: Option<String>,
}

#[derive(Default, Deserialize)]
struct ModelConfig {
    model: Option<String>,
    revision: Option<String>,
    dtype: Option<String>,
    quantization: Option<String>,
}

#[derive(Default, Deserialize)]
struct SpeculativeConfig {
    method: Option<String>,
    model: Option<String>,
    revision: Option<String>,
    quantization: Option<String>,
    num_speculative_tokens: Option<u16>,
    num_speculative_tokens_per_batch_size: Option<IgnoredAny>,
    enable_adaptive_verification: Option<bool>,
    rejection_sample_method: Option<String>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    choices: Vec<Choice>,
    usage: Option<Usage>,
    metrics: Option<RequestMetrics>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    text: String,
    token_ids: Option<Vec<u32>>,
    finish_reason: Option<String>,
    logprobs: Option<Logprobs>,
    /// For each token of the prompt but the first, by id.
    prompt_logprobs: Option<Vec<Option<HashMap<u32, Candidate>>>>,
}

#[derive(Deserialize)]
struct Candidate {
    logprob: f64,
}

#[derive(Deserialize)]
struct Logprobs {
    top_logprobs: Vec<HashMap<String, f64>>,
}

#[derive(Deserialize)]
struct Usage {
    completion_tokens: u32,
    /// With `--enable-prompt-tokens-details`.
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct RequestMetrics {
    /// With `--per-request-spec-decode-metrics`.
    speculative_decoding: Option<RequestCounters>,
}

#[derive(Deserialize)]
struct RequestCounters {
    num_spec_steps: u32,
    num_accepted_draft_tokens: u32,
    #[serde(default)]
    acceptance_histogram: Vec<u32>,
}

pub fn of(card: &ModelCard) -> Option<Box<dyn Client>> {
    (card.owned_by.as_deref()? == "vllm").then(|| {
        Box::new(Routes {
            model: card.id.clone(),
        }) as _
    })
}

impl Client for Routes {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description> {
        let release = release(http)?;
        let info: Option<ServerInfo> = http.optional("/server_info?config_format=json", None)?;
        let metrics = Metrics(http.metrics()?);

        let (speculates, why) = match &info {
            Some(info) => (
                Some(info.vllm_config.speculative_config.is_some()),
                "it was started without --speculative-config",
            ),
            None => (
                metrics
                    .total(DRAFTS)
                    .map(|_| true)
                    .or(metrics.total(GENERATED).map(|_| false)),
                "it has no speculative counters, so it was started without --speculative-config",
            ),
        };
        let reports_verification = info.is_some();
        let cache = info
            .as_ref()
            .and_then(|info| info.vllm_config.cache_config.as_ref());
        let cache_dtype = cache.and_then(|cache| cache.cache_dtype.clone());
        let (target, draft) = info.map_or_else(Default::default, |ServerInfo { vllm_config }| {
            let draft = vllm_config.speculative_config.unwrap_or_default();
            (vllm_config.model_config, draft)
        });
        let positions = Some(metrics.by_position(ACCEPTED_BY_POSITION).len()).filter(|n| *n > 0);
        let steps = draft.num_speculative_tokens.map(usize::from).or(positions);
        let is_exact = |name: &String| EXACT_REJECTION.contains(&name.as_str());
        Ok(Description {
            release,
            target: Served::new(target.model.or(card.root.clone()), target.revision),
            draft: Served::new(draft.model, draft.revision),
            speculates,
            why_not_speculating: why.to_owned(),
            method: draft.method,
            tree: steps.map(|steps| TreeShape {
                steps,
                topk: 1,
                draft_tokens: steps + 1,
            }),
            adapts_tree: draft.num_speculative_tokens_per_batch_size.is_some()
                || draft.enable_adaptive_verification == Some(true),
            lossy_setting: draft
                .rejection_sample_method
                .filter(|name| !is_exact(name))
                .map(|name| format!("the `rejection_sample_method` `{name}`")),
            reports_precision: target.dtype.is_some(),
            dtype: target
                .dtype
                .map(|dtype| dtype.trim_start_matches("torch.").to_owned()),
            reports_verification,
            cache_dtype,
            quantisation: target.quantization,
            draft_quantisation: draft.quantization,
            context_length: card.max_model_len,
            ..Description::blank(&TERMS)
        })
    }

    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>> {
        let body = json!({"model": self.model, "prompt": text, "add_special_tokens": false});
        tokenize(http, &body)
    }

    fn generate(&self, http: &Http, request: Request) -> Result<Completion> {
        // What is left out would come from the model's generation config.
        let sampling = request.sampling;
        let body = json!({
            "model": self.model,
            "prompt": request.prompt,
            "max_tokens": request.max_new_tokens,
            "temperature": sampling.temperature,
            "top_k": sampling.top_k(),
            "top_p": sampling.top_p,
            "min_p": 0.0,
            "repetition_penalty": 1.0,
            "seed": sampling.seed,
            "cache_salt": request.cache_salt(),
            "return_token_ids": true,
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        let mut arrival = Arrival::start(request);
        let mut counters = None::<RequestCounters>;
        let mut has_stopped = false;
        http.stream(COMPLETIONS, &body, |event: Event| {
            for choice in event.choices {
                arrival.ids.extend(choice.token_ids.into_iter().flatten());
                arrival.text += &choice.text;
                has_stopped |= matches!(choice.finish_reason.as_deref(), Some("stop" | "length"));
                arrival.is_cut |= choice.finish_reason.as_deref() == Some("length");
            }
            arrival.is_finished = has_stopped && event.usage.is_some();
            let details = event
                .usage
                .as_ref()
                .and_then(|u| u.prompt_tokens_details.as_ref());
            arrival.was_cached |= details.is_some_and(|details| details.cached_tokens > Some(0));
            arrival.tokens = event
                .usage
                .map_or(arrival.ids.len(), |usage| usage.completion_tokens as usize);
            counters = event.metrics.and_then(|m| m.speculative_decoding);
            arrival.advanced()
        })?;
        let counters = counters.map(|counters| Counters {
            drafts: counters.num_spec_steps as usize,
            accepted: Some(counters.num_accepted_draft_tokens as usize),
            reached: reached(&counters.acceptance_histogram),
        });
        // Its histogram has a bin for each length that a draft may have. With --disable-log-stats
        // nothing else shows the tree.
        let depth = counters.as_ref().map(|counters| counters.reached.len());
        let mut completion = arrival.finish(http, COMPLETIONS, counters)?;
        if let Some(counted) = &mut completion.speculation {
            counted.longest_draft = depth.filter(|depth| *depth > 0);
        }
        Ok(completion)
    }

    fn likeliest(&self, http: &Http, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>> {
        let body = json!({
            "model": self.model,
            "prompt": prompt,
            "max_tokens": 1,
            "temperature": 0,
            "repetition_penalty": 1.0,
            "logprobs": LIKELIEST_TOKENS,
            "prompt_logprobs": (places > 1).then_some(LIKELIEST_TOKENS),
            "return_tokens_as_token_ids": true,
        });
        let reply: Event = http.post(COMPLETIONS, &body)?;
        let Some(choice) = reply.choices.into_iter().next() else {
            return Ok(Vec::new());
        };
        let of_prompt = choice.prompt_logprobs.into_iter().flatten().map(|place| {
            let candidates = place.into_iter().flatten();
            candidates.map(|(id, token)| (id, token.logprob)).collect()
        });
        let first = choice
            .logprobs
            .into_iter()
            .flat_map(|all| all.top_logprobs)
            .take(1);
        let by_id = |(token, log): (String, f64)| {
            Some((token.strip_prefix("token_id:")?.parse().ok()?, log))
        };
        let of_output = first.flatten().filter_map(by_id).collect();
        Ok(last_places(of_prompt.chain([of_output]).collect(), places))
    }

    fn snapshot(&self, http: &Http) -> Result<Snapshot> {
        let metrics = Metrics(http.metrics()?);
        let generated_tokens = metrics.total(GENERATED);
        Ok(Snapshot {
            // Without that total, nothing would show whose the drafts were.
            drafting: generated_tokens.map(|_| Drafting {
                drafts: metrics.total(DRAFTS).unwrap_or(0),
                accepted: metrics.total(ACCEPTED).unwrap_or(0),
                accepted_by_position: metrics.by_position(ACCEPTED_BY_POSITION),
            }),
            generated_tokens,
            is_busy: false,
        })
    }
}
