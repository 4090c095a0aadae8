//! vLLM's replies.

use serde_json::{Map, Value, json};

use super::{Launch, Output, Quirk, Reply, State};

const SERVED_NAME: &str = "chat";

pub fn reply(state: &mut State, route: &str, body: &Value) -> Reply {
    let launch = &state.launch.clone();
    match route {
        _ if route.starts_with("POST") && body["model"] != SERVED_NAME => Reply::Status(404),
        "GET /v1/models" => Reply::Json(json!({"object": "list", "data": [
            {"id": SERVED_NAME, "owned_by": "vllm", "root": launch.target, "parent": null, "max_model_len": launch.context_length()}
        ]})),
        "GET /version" => Reply::Json(json!({"version": launch.release})),
        "GET /server_info?config_format=json" if !launch.has(Quirk::HidesConfig) => {
            Reply::Json(config(launch))
        }
        "GET /metrics" if launch.has(Quirk::KeepsNoMetrics) => Reply::Text(String::new()),
        "GET /metrics" => Reply::Text(metrics(state)),
        "POST /tokenize" => Reply::Json(json!({"tokens": state.tokenize(&body["prompt"])})),
        "POST /v1/completions" if body["logprobs"].is_u64() => logprobs(launch, body),
        "POST /v1/completions" => {
            let settings = ["max_tokens", "temperature", "cache_salt"].map(|key| &body[key]);
            Reply::Events(events(launch, &state.generate(&body["prompt"], settings)))
        }
        _ => Reply::Status(404),
    }
}

fn logprobs(launch: &Launch, body: &Value) -> Reply {
    let scores_the_prompt = body["prompt_logprobs"].is_u64();
    if launch.has(Quirk::GivesNoLogprobs)
        || (scores_the_prompt && launch.has(Quirk::ScoresNoPrompt))
    {
        return Reply::Status(400);
    }
    let mut all = launch.likeliest_along(&body["prompt"]);
    let of_output = all
        .pop()
        .unwrap()
        .map(|(id, log)| (format!("token_id:{id}"), json!(log)));
    let by_id = |(id, log): (u32, f64)| (id.to_string(), json!({"logprob": log}));
    let of_prompt = all.iter().map(|top| Some(Map::from_iter(top.map(by_id))));
    Reply::Json(json!({"choices": [{
        "text": "",
        "logprobs": {"top_logprobs": [Map::from_iter(of_output)]},
        "prompt_logprobs": scores_the_prompt.then(|| Vec::from_iter([None].into_iter().chain(of_prompt))),
    }]}))
}

fn config(launch: &Launch) -> Value {
    let speculative = |method: &str| {
        json!({
            "method": method.to_lowercase(), "model": launch.draft, "revision": null,
            "num_speculative_tokens": launch.steps,
            "quantization": launch.setting("speculative_draft_model_quantization"),
            "rejection_sample_method": if launch.has(Quirk::AcceptsLossily) { "synthetic" } else { "standard" },
        })
    };
    json!({"vllm_config": {
        "model_config": {
            "model": launch.target, "revision": launch.revision, "hf_token": super::KEY,
            "dtype": launch.setting("dtype").unwrap_or("torch.bfloat16"),
            "quantization": launch.setting("quantization"),
        },
        "cache_config": {"cache_dtype": launch.setting("kv_cache_dtype").unwrap_or("auto")},
        "speculative_config": launch.method.map(speculative),
    }})
}

fn metrics(State { launch, totals, .. }: &State) -> String {
    let line = |name: &str, label: &str, value: usize| {
        format!("vllm:{name}_total{{engine=\"0\",model_name=\"{SERVED_NAME}\"{label}}} {value}.0\n")
    };
    let mut page = line("generation_tokens", "", totals.tokens);
    if launch.method.is_some() {
        page += &line("spec_decode_num_drafts", "", totals.accepted.len());
        page += &line(
            "spec_decode_num_accepted_tokens",
            "",
            totals.accepted.iter().sum(),
        );
        for position in 0..launch.steps {
            let reached = totals.accepted.iter().filter(|n| **n > position).count();
            page += &line(
                "spec_decode_num_accepted_tokens_per_pos",
                &format!(",position=\"{position}\""),
                reached,
            );
        }
    }
    page
}

fn events(launch: &Launch, output: &Output) -> Vec<Value> {
    let chunk = |step: std::ops::Range<usize>| {
        let finish = (step.end == output.ids.len()).then_some(output.finish_reason);
        json!({"choices": [{"text": "x", "token_ids": output.ids[step], "finish_reason": finish}], "usage": null})
    };
    let mut last = json!({"choices": [], "usage": {
        "completion_tokens": output.ids.len(),
        "prompt_tokens_details": {"cached_tokens": output.cached_tokens},
    }});
    if launch.has(Quirk::CountsByRequest) {
        last["metrics"] = json!({"speculative_decoding": {
            "num_spec_steps": output.accepted.len(),
            "num_accepted_draft_tokens": output.accepted.iter().sum::<usize>(),
            "acceptance_histogram": output.histogram(launch.steps),
        }});
    }
    output
        .steps()
        .into_iter()
        .map(chunk)
        .chain([last])
        .collect()
}
