//! SGLang's routes and fields. Its server info holds its API keys, which no type here has room for.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use super::flags::{DRAFT_QUANTIZATION, OVERRIDES};
use super::releases::{ID, TABLES};
use crate::engine::effective::dtype_in_full;
use crate::engine::live::{
    Advice, Arrival, Client, Completion, Counters, Description, Http, LIKELIEST_TOKENS, Likeliest,
    Metrics, ModelCard, Request, Served, Snapshot, Terms, last_places, reached, tokenize,
};
use crate::engine::version::Version;
use crate::error::Result;
use crate::pair::{Method, TreeShape};

const GENERATE: &str = "/generate";
/// Names in a reply's `meta_info`, the newest first, with the release that brought each. Every
/// release has `spec_verify_ct`. Its own `spec_accept_length` counts the prefill token, and is unread.
const ACCEPTED_DRAFTS: [&str; 3] = [
    "spec_num_correct_drafts", // 0.5.12
    "spec_accepted_drafts",    // 0.5.11
    "spec_accept_token_num",   // 0.5.6
];
const HISTOGRAM: [&str; 2] = [
    "spec_correct_drafts_histogram", // 0.5.12
    "spec_accept_histogram",         // 0.5.9
];
/// On these it has no kernel to verify by sampling, and takes the likeliest token instead.
const GREEDY_DEVICES: [&str; 2] = ["cpu", "xpu"];

static TERMS: Terms = Terms {
    engine: ID,
    spells: |method, name| {
        name.parse() == Ok(method) || (method == Method::Nextn && name == "EAGLE")
    },
    method_flag: None,
    drafts_trees: true,
    context_length_flag: "--context-length",
    draft_quantisation_flag: DRAFT_QUANTIZATION,
    unfollowed_flags: &[
        OVERRIDES,
        "--speculative-token-map",
        "--speculative-draft-window-size",
    ],
    advice: Advice {
        lossy_settings: "SGLANG_SIMULATE_ACC_LEN",
        ..Advice::GENERAL
    },
};

struct Routes;

/// Log probability, id and text. The first is null where it is minus infinity.
type Candidates = Vec<(Option<f64>, u32, IgnoredAny)>;

#[derive(Deserialize)]
struct ServerInfo {
    version: Option<String>,
    model_path: Option<String>,
    revision: Option<String>,
    dtype: Option<String>,
    device: Option<String>,
    kv_cache_dtype: Option<String>,
    quantization: Option<String>,
    speculative_draft_model_quantization: Option<String>,
    max_running_requests: Option<usize>,
    speculative_algorithm: Option<String>,
    speculative_draft_model_path: Option<String>,
    speculative_draft_model_revision: Option<String>,
    speculative_num_steps: Option<u16>,
    speculative_eagle_topk: Option<u16>,
    speculative_num_draft_tokens: Option<u16>,
    speculative_adaptive: Option<bool>,
    speculative_accept_threshold_single: Option<f64>,
    speculative_accept_threshold_acc: Option<f64>,
    /// A scheduler's thresholds can be changed while it runs.
    #[serde(default)]
    internal_states: Vec<Thresholds>,
}

/// What is served now. After a weight update, the server info of 1.0.1 still has what was launched.
#[derive(Deserialize)]
struct ModelInfo {
    model_path: Option<String>,
    weight_version: Option<String>,
}

#[derive(Deserialize)]
struct Thresholds {
    speculative_accept_threshold_single: Option<f64>,
    speculative_accept_threshold_acc: Option<f64>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    text: String,
    /// 0.4.10 gives none.
    output_ids: Option<Vec<u32>>,
    meta_info: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    completion_tokens: u32,
    finish_reason: Option<Finish>,
    spec_verify_ct: u32,
    cached_tokens: u32,
    input_top_logprobs: Option<Vec<Option<Candidates>>>,
    output_top_logprobs: Vec<Option<Candidates>>,
    #[serde(flatten)]
    by_release: Map<String, Value>,
}

#[derive(Deserialize)]
struct Finish {
    r#type: String,
}

pub fn of(card: &ModelCard) -> Option<Box<dyn Client>> {
    (card.owned_by.as_deref()? == "sglang").then(|| Box::new(Routes) as _)
}

impl Client for Routes {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description> {
        let info: ServerInfo = by_either_name(http, "server_info")?;
        let now: ModelInfo = by_either_name(http, "model_info")?;
        let is_as_launched = now.model_path == info.model_path
            && now
                .weight_version
                .is_none_or(|version| version == "default");
        Ok(Description {
            tree: info.tree(),
            adapts_tree: info.speculative_adaptive == Some(true),
            lossy_setting: info
                .lowest_threshold()
                .map(|threshold| format!("an acceptance threshold of {threshold}")),
            verifies_greedily: info
                .greedy_device()
                .map(|device| format!("it runs on `{device}`")),
            device: info.device,
            cache_dtype: info.kv_cache_dtype,
            draft_quantisation: info.speculative_draft_model_quantization,
            release: info.version,
            target: Served::new(now.model_path, info.revision.filter(|_| is_as_launched)),
            draft: Served::new(
                info.speculative_draft_model_path,
                info.speculative_draft_model_revision,
            ),
            speculates: Some(info.speculative_algorithm.is_some()),
            why_not_speculating: "it was started without --speculative-algorithm".to_owned(),
            method: info.speculative_algorithm,
            reports_precision: true,
            dtype: info
                .dtype
                .filter(|dtype| dtype != "auto")
                .map(|dtype| dtype_in_full(&dtype).to_owned()),
            quantisation: info.quantization,
            context_length: card.max_model_len,
            most_requests: info.max_running_requests,
            ..Description::blank(&TERMS)
        })
    }

    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>> {
        let body = json!({"prompt": text, "add_special_tokens": false});
        tokenize(http, &body)
    }

    fn generate(&self, http: &Http, request: Request) -> Result<Completion> {
        let sampling = request.sampling;
        let mut body = json!({
            "input_ids": request.prompt,
            "stream": true,
            "sampling_params": {
                "max_new_tokens": request.max_new_tokens,
                "temperature": sampling.temperature,
                "top_k": sampling.top_k(),
                "top_p": sampling.top_p,
            },
        });
        // Older releases know only the first name.
        if let Some(salt) = request.cache_salt() {
            (body["extra_key"], body["cache_salt"]) = (json!(salt), json!(salt));
        }
        let mut arrival = Arrival::start(request);
        let mut last = Meta::default();
        http.stream(GENERATE, &body, |event: Event| {
            last = event.meta_info;
            arrival.tokens = last.completion_tokens as usize;
            // An event repeats all the output so far, unless a launch flag makes it incremental.
            if event
                .output_ids
                .as_ref()
                .is_none_or(|ids| ids.len() >= arrival.tokens)
            {
                arrival.ids.clear();
                arrival.text.clear();
            }
            arrival.ids.extend(event.output_ids.into_iter().flatten());
            arrival.text += &event.text;
            let reason = last.finish_reason.as_ref().map(|finish| &*finish.r#type);
            arrival.is_finished = reason.is_some_and(|reason| reason != "abort");
            arrival.is_cut = reason == Some("length");
            arrival.was_cached = last.cached_tokens > 0;
            arrival.advanced()
        })?;
        arrival.finish(http, GENERATE, Some(last.counters()))
    }

    fn likeliest(&self, http: &Http, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>> {
        let mut body = json!({
            "input_ids": prompt,
            "return_logprob": true,
            "top_logprobs_num": LIKELIEST_TOKENS,
            "sampling_params": {"max_new_tokens": 1, "temperature": 0},
        });
        if places > 1 {
            // The token at the start itself gets no probabilities.
            body["logprob_start_len"] = json!(prompt.len() - places);
        }
        let meta = http.post::<Event>(GENERATE, &body)?.meta_info;
        let of_output = meta.output_top_logprobs.into_iter().next().flatten();
        let all = meta
            .input_top_logprobs
            .into_iter()
            .flatten()
            .chain([of_output]);
        let by_id = |candidates: Option<Candidates>| {
            let candidates = candidates.into_iter().flatten();
            candidates
                .filter_map(|(log, id, _)| Some((id, log?)))
                .collect()
        };
        Ok(last_places(all.map(by_id).collect(), places))
    }

    fn snapshot(&self, http: &Http) -> Result<Snapshot> {
        Ok(Snapshot {
            generated_tokens: Metrics(http.metrics()?).total("sglang:generation_tokens_total"),
            ..Snapshot::default()
        })
    }
}

/// Before 0.5.6 a route has only its name with `get_`.
fn by_either_name<T: DeserializeOwned>(http: &Http, name: &str) -> Result<T> {
    let newer = http.optional(&format!("/{name}"), None)?;
    newer.map_or_else(|| http.get(&format!("/get_{name}")), Ok)
}

impl ServerInfo {
    fn tree(&self) -> Option<TreeShape> {
        Some(TreeShape {
            steps: self.speculative_num_steps?.into(),
            topk: self.speculative_eagle_topk?.into(),
            draft_tokens: self.speculative_num_draft_tokens?.into(),
        })
    }

    fn greedy_device(&self) -> Option<&str> {
        let version = self.version.as_deref().and_then(Version::parse_base)?;
        let is_known = version <= TABLES.newest();
        let shares_eagles_verifier =
            ["EAGLE", "EAGLE3", "STANDALONE"].contains(&self.speculative_algorithm.as_deref()?);
        self.device
            .as_deref()
            .filter(|device| is_known && shares_eagles_verifier && GREEDY_DEVICES.contains(device))
    }

    fn lowest_threshold(&self) -> Option<f64> {
        let at_launch = Thresholds {
            speculative_accept_threshold_single: self.speculative_accept_threshold_single,
            speculative_accept_threshold_acc: self.speculative_accept_threshold_acc,
        };
        let values = self
            .internal_states
            .iter()
            .chain([&at_launch])
            .flat_map(|t| {
                [
                    t.speculative_accept_threshold_single,
                    t.speculative_accept_threshold_acc,
                ]
            });
        values
            .flatten()
            .reduce(f64::min)
            .filter(|lowest| *lowest < 1.0)
    }
}

impl Meta {
    fn counters(&self) -> Counters {
        let named = |names: &[&str]| names.iter().find_map(|name| self.by_release.get(*name));
        let accepted = named(&ACCEPTED_DRAFTS).and_then(|count| u32::deserialize(count).ok());
        let histogram = named(&HISTOGRAM).and_then(|steps| Vec::deserialize(steps).ok());
        Counters {
            drafts: self.spec_verify_ct as usize,
            accepted: accepted.map(|count| count as usize),
            reached: reached(&histogram.unwrap_or_default()),
        }
    }
}
