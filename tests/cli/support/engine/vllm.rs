//! vLLM's replies.

use serde_json::{Map, Value, json};

use super::{Launch, Output, Quirk, Reply, State};

const SERVED_NAME: &str = "chat";

pub fn reply(state: &mut State, route: &str, body: &Value) -> Reply {
    let launch = &state.launch.clone();
    match route {
        _ if route.starts_with("POST") && body["model"] != SERVED_NAME => Reply::Status(404),
        "GET /v1/models" => Reply::Json(json!({"object": "list", "data": [
            {"id": SERVED_NAME, "owned_by": "vllm", "root": launch.target, "parent": null, "max_model_len": 512}
        ]})),
        "GET /version" => Reply::Json(json!({"version": launch.release})),
        "GET /server_info?config_format=json" if !launch.has(Quirk::HidesConfig) => {
            Reply::Json(config(launch))
        }
        "GET /metrics" => Reply::Text(metrics(state)),
        "POST /tokenize" => Reply::Json(json!({"tokens": state.tokenize(&body["prompt"])})),
        "POST /v1/completions" if body["logprobs"].is_u64() => {
            let top = state
                .likeliest(&body["prompt"])
                .map(|(id, log)| (format!("token_id:{id}"), json!(log)));
            Reply::Json(
                json!({"choices": [{"text": "", "logprobs": {"top_logprobs": [Map::from_iter(top)]}}]}),
            )
        }
        "POST /v1/completions" => Reply::Events(events(
            launch,
            &state.generate(&body["prompt"], &body["max_tokens"]),
        )),
        _ => Reply::Status(404),
    }
}

fn config(launch: &Launch) -> Value {
    let speculative = |method: &str| {
        json!({
            "method": method.to_lowercase(), "model": launch.draft, "revision": null,
            "num_speculative_tokens": launch.steps,
            "rejection_sample_method": if launch.has(Quirk::AcceptsLossily) { "synthetic" } else { "standard" },
        })
    };
    json!({"vllm_config": {
        "model_config": {"model": launch.target, "revision": launch.revision, "dtype": "torch.bfloat16", "hf_token": super::KEY},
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
    let chunk = |(position, id): (usize, &u32)| {
        let finish = (position + 1 == output.ids.len()).then_some("length");
        json!({"choices": [{"text": "x", "token_ids": [id], "finish_reason": finish}], "usage": null})
    };
    let mut last = json!({"choices": [], "usage": {"completion_tokens": output.ids.len()}});
    if launch.has(Quirk::CountsByRequest) {
        last["metrics"] = json!({"speculative_decoding": {
            "num_spec_steps": output.accepted.len(),
            "num_accepted_draft_tokens": output.accepted.iter().sum::<usize>(),
            "acceptance_histogram": output.histogram(launch.steps),
        }});
    }
    output
        .ids
        .iter()
        .enumerate()
        .map(chunk)
        .chain([last])
        .collect()
}
