//! The replies of `trtllm-serve`.

use serde_json::{Value, json};

use super::{Output, Reply, State};

/// Those of its completion request that a client has any use for. It refuses one that it lacks.
const FIELDS: &str = "model prompt max_tokens temperature top_k top_p seed detokenize stream \
    stream_options logprobs min_p repetition_penalty add_special_tokens";

pub fn reply(state: &mut State, route: &str, body: &Value) -> Reply {
    let launch = &state.launch;
    let mut fields = body.as_object().into_iter().flatten();
    let is_known = fields.all(|(key, _)| FIELDS.split(' ').any(|own| own == key));
    match route {
        "GET /v1/models" => Reply::Json(json!({"object": "list", "data": [
            {"id": launch.target, "object": "model", "owned_by": "tensorrt_llm"}
        ]})),
        "GET /version" => Reply::Json(json!({"version": launch.release})),
        "POST /v1/completions" if !is_known || body["top_k"].as_u64().is_none() => {
            Reply::Status(400)
        }
        "POST /v1/completions" => {
            let settings = [&body["max_tokens"], &body["temperature"], &Value::Null];
            let output = state.generate(&body["prompt"], settings);
            Reply::Events(events(&output, body["detokenize"] == false))
        }
        _ => Reply::Status(404),
    }
}

fn events(output: &Output, gives_ids: bool) -> Vec<Value> {
    let mut events = Vec::new();
    for (before, step) in output.steps().into_iter().enumerate() {
        events.push(json!({"usage": null, "choices": [{
            "text": if gives_ids { "" } else { "x" },
            "finish_reason": (step.end == output.ids.len()).then_some(output.finish_reason),
            "avg_decoded_tokens_per_iter": step.end as f32 / (before + 1) as f32,
            "token_ids": gives_ids.then_some(&output.ids[step]),
        }]}));
    }
    events.push(json!({"choices": [], "usage": {
        "completion_tokens": output.ids.len(),
        "prompt_tokens_details": {"cached_tokens": output.cached_tokens},
    }}));
    events
}
