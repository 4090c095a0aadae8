//! SGLang's replies, with the names that each release uses.

use serde_json::{Value, json};

use super::{KEY, Launch, Output, Quirk, Reply, State};

impl Launch {
    fn is_from(&self, first: [u32; 3]) -> bool {
        let numbers = self.release.split('.').map(|n| n.parse::<u32>().unwrap());
        numbers.ge(first)
    }
}

pub fn reply(state: &mut State, route: &str, body: &Value) -> Reply {
    let launch = &state.launch.clone();
    let is_recent = launch.is_from([0, 5, 6]);
    match route {
        "GET /v1/models" => Reply::Json(json!({"object": "list", "data": [
            {"id": launch.target, "owned_by": "sglang", "root": launch.target, "max_model_len": launch.context_length()}
        ]})),
        "GET /get_server_info" => Reply::Json(server_info(launch)),
        "GET /server_info" if is_recent => Reply::Json(server_info(launch)),
        "GET /get_model_info" => Reply::Json(model_info(launch)),
        "GET /model_info" if is_recent => Reply::Json(model_info(launch)),
        "POST /tokenize" if is_recent => {
            Reply::Json(json!({"tokens": state.tokenize(&body["prompt"])}))
        }
        "GET /metrics" => Reply::Text(format!(
            "sglang:generation_tokens_total{{model_name=\"m\"}} {}.0\nsglang:spec_accept_length 9.0\n",
            state.totals.tokens
        )),
        "POST /generate" if body["return_logprob"] == true => logprobs(launch, body),
        "POST /generate" => {
            let sampling = &body["sampling_params"];
            let settings = [
                &sampling["max_new_tokens"],
                &sampling["temperature"],
                &body["extra_key"],
            ];
            let output = state.generate(&body["input_ids"], settings);
            let steps = output.steps().into_iter();
            Reply::Events(steps.map(|step| event(launch, &output, step)).collect())
        }
        _ => Reply::Status(404),
    }
}

fn logprobs(launch: &Launch, body: &Value) -> Reply {
    let start = body["logprob_start_len"].as_u64();
    if launch.has(Quirk::GivesNoLogprobs) || (start.is_some() && launch.has(Quirk::ScoresNoPrompt))
    {
        return Reply::Status(400);
    }
    let all = launch.likeliest_along(&body["input_ids"]).into_iter();
    let mut all = Vec::from_iter(all.map(|top| json!(top.map(|(id, log)| json!([log, id, null])))));
    let of_output = all.pop();
    let of_input = start.map_or(Vec::new(), |start| {
        [&[Value::Null], &all[start as usize..]].concat()
    });
    Reply::Json(json!({"text": "", "meta_info": {
        "completion_tokens": 1, "input_top_logprobs": of_input, "output_top_logprobs": [of_output],
    }}))
}

fn model_info(launch: &Launch) -> Value {
    let updated = launch.quirks.iter().find_map(|quirk| match quirk {
        Quirk::UpdatedTo(path, version) => Some((*path, *version)),
        _ => None,
    });
    let (path, version) = updated.unwrap_or((&launch.target, "default"));
    json!({"model_path": path, "weight_version": version})
}

fn server_info(launch: &Launch) -> Value {
    let speculative = |value: Value| launch.method.map(|_| value);
    let threshold = if launch.has(Quirk::AcceptsLossily) {
        0.5
    } else {
        1.0
    };
    json!({
        "version": launch.release, "model_path": launch.target, "revision": launch.revision,
        "dtype": launch.setting("dtype").unwrap_or("auto"), "quantization": launch.setting("quantization"),
        "kv_cache_dtype": launch.setting("kv_cache_dtype").unwrap_or("auto"),
        "speculative_draft_model_quantization": launch.setting("speculative_draft_model_quantization"),
        "device": launch.setting("device").unwrap_or("cuda"), "max_running_requests": 8,
        "api_key": KEY, "admin_api_key": KEY, "launch_command": format!("serve --api-key {KEY}"),
        "speculative_algorithm": launch.method,
        "speculative_draft_model_path": speculative(json!(launch.draft)),
        "speculative_draft_model_revision": null,
        "speculative_num_steps": speculative(json!(launch.steps)),
        "speculative_eagle_topk": speculative(json!(1)),
        "speculative_num_draft_tokens": speculative(json!(launch.steps + 1)),
        "speculative_adaptive": launch.setting("speculative_adaptive").is_some(),
        "speculative_accept_threshold_single": 1.0, "speculative_accept_threshold_acc": 1.0,
        "internal_states": [{"api_key": KEY, "speculative_accept_threshold_acc": threshold}],
    })
}

fn event(launch: &Launch, output: &Output, step: std::ops::Range<usize>) -> Value {
    let count = step.end;
    let from = if launch.has(Quirk::StreamsIncrements) {
        step.start
    } else {
        0
    };
    let ids = &output.ids[from..count];
    let text: String = ids
        .iter()
        .map(|id| char::from(b'!' + (id % 94) as u8))
        .collect();
    let mut event = json!({"text": text, "meta_info": {"completion_tokens": count, "cached_tokens": output.cached_tokens, "finish_reason": null}});
    if launch.is_from([0, 5, 0]) {
        event["output_ids"] = json!(ids);
    }
    if count < output.ids.len() {
        return event;
    }
    let meta = &mut event["meta_info"];
    let rounds = output.accepted.len();
    meta["finish_reason"] = json!({"type": output.finish_reason});
    let accepted = json!(output.accepted.iter().sum::<usize>());
    let histogram = json!(output.histogram(launch.steps));
    const NEVER: [u32; 3] = [9, 0, 0];
    for (name, value, first, dropped) in [
        ("spec_verify_ct", &json!(rounds), [0, 0, 0], NEVER),
        (
            "spec_accept_length",
            &json!(count as f64 / rounds as f64),
            [0, 5, 6],
            NEVER,
        ),
        ("spec_accept_token_num", &accepted, [0, 5, 6], [0, 5, 11]),
        ("spec_accepted_drafts", &accepted, [0, 5, 11], [0, 5, 21]),
        ("spec_num_correct_drafts", &accepted, [0, 5, 12], NEVER),
        ("spec_accept_histogram", &histogram, [0, 5, 9], [0, 5, 21]),
        (
            "spec_correct_drafts_histogram",
            &histogram,
            [0, 5, 12],
            NEVER,
        ),
    ] {
        if rounds > 0 && launch.is_from(first) && !launch.is_from(dropped) {
            meta[name] = value.clone();
        }
    }
    event
}
