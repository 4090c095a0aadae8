//! A request as vLLM hands it to the template. Without `is_exact` it is the same, except that text
//! stays text, and messages keep the keys that they were given.

use serde_json::{Map, Value, json};

use crate::chat::{Doubt, Message, text_of_part};
use crate::engine::chat::{Call, DEFAULTS_FLAG, Rendered, with_function};
use crate::engine::vllm::releases::ID;

/// transformers marks the end of an answer that is to be continued, and cuts the prompt there.
const MARK: &str = "CONTINUE_FINAL_MESSAGE_TAG ";
/// Claude Code opens its system prompt with this line, and vLLM drops it.
const BILLING_HEADER: &str = "x-anthropic-billing-header";

pub fn render(call: &mut Call, is_exact: bool) -> Result<Rendered, String> {
    let request = call.request;
    let options = &*request.options;
    let takes_parts = match call.settings.flags.text("--chat-template-content-format") {
        Some("openai") => true,
        Some("string") => false,
        _ => call.takes_parts,
    };
    let prepare = |message| prepared(message, takes_parts, is_exact);
    let mut messages: Vec<Value> = request.messages.iter().map(prepare).collect();
    let knows_developer = ["\"developer\"", "'developer'"].map(|word| call.jinja.mentions(word));
    if knows_developer == [false; 2] && messages.iter().any(|m| m["role"] == "developer") {
        messages = without_developer(messages);
    }

    let continues = options.continue_final_message == Some(true);
    if is_exact && continues && options.add_generation_prompt != Some(false) {
        let what = "`continue_final_message` unless `add_generation_prompt` is false";
        call.doubts.push(Doubt::refused(ID, what));
    }
    let is_refused = |call: &Value| {
        !(call["id"].is_string()
            && call["type"] == "function"
            && call["function"]["arguments"].is_string())
    };
    if is_exact
        && request
            .messages
            .iter()
            .flat_map(Message::tool_calls)
            .any(is_refused)
    {
        let what = "a tool call that lacks its `id`, its `type`, or `arguments` as a string";
        call.doubts.push(Doubt::refused(ID, what));
    }
    set_variables(call, is_exact);
    let wants_header = !continues && options.add_generation_prompt != Some(false);
    call.set("add_generation_prompt", wants_header);
    let text = if continues {
        continued(call, &mut messages)?
    } else {
        call.render(&messages)?
    };
    // A template writes BOS itself; were the tokenizer to add it too, it would come twice.
    Ok(Rendered::bare(
        text,
        options.add_special_tokens == Some(true),
    ))
}

fn set_variables(call: &mut Call, is_exact: bool) {
    let settings = call.settings;
    let options = &*call.request.options;
    let mut own = options.chat_template_kwargs.clone().unwrap_or_default();
    if let Some(effort) = options.reasoning_effort.as_str() {
        let renamed = settings.object("--reasoning-effort-map");
        let effort = renamed.get(effort).cloned().unwrap_or(effort.into());
        own.entry("enable_thinking")
            .or_insert((effort != "none").into());
        own.insert("reasoning_effort".to_owned(), effort);
    }
    if options.documents.is_array() {
        own.insert("documents".to_owned(), options.documents.clone());
    }
    if is_exact {
        own.retain(|_, value| !value.is_null() && value != "auto");
    }
    call.variables.extend(settings.object(DEFAULTS_FLAG));
    let is_withheld = options.tool_choice == "none"
        && settings.flags.has("--exclude-tools-when-tool-choice-none");
    if !options.tools().is_empty() && !is_withheld {
        call.set("tools", Value::from_iter(options.tools().iter().map(tool)));
    }
    call.variables.extend(own);
}

fn tool(given: &Value) -> Value {
    let own = &given["function"];
    let mut function = json!({
        "name": own["name"], "description": own["description"], "parameters": own["parameters"],
    });
    if !own["strict"].is_null() {
        function["strict"] = own["strict"].clone();
    }
    with_function(given, function)
}

fn prepared(message: &Message, takes_parts: bool, is_exact: bool) -> Value {
    let role = &*message.role;
    let mut ready = json!({"role": role, "content": content(message, takes_parts, is_exact)});
    if !is_exact {
        let rest = message.rest.iter();
        for (key, value) in rest.filter(|(key, value)| !value.is_null() && *key != "tool_calls") {
            ready[key] = value.clone();
        }
    }
    if role == "assistant" {
        if !message.tool_calls().is_empty() {
            let calls = message.tool_calls().iter();
            ready["tool_calls"] = calls.map(|call| tool_call(call, is_exact)).collect();
        }
        // Each template knows it by one of these names.
        let thinking = message.field("thinking").as_str().filter(|_| !is_exact);
        if let Some(reasoning) = message.reasoning().or(thinking) {
            for name in ["reasoning", "reasoning_content", "thinking"] {
                ready[name] = reasoning.into();
            }
        }
    }
    for key in ["tool_call_id", "name", "task"] {
        if message.field(key).is_string() && (key != "tool_call_id" || role == "tool") {
            ready[key] = message.field(key).clone();
        }
    }
    if is_exact && role == "developer" {
        ready["tools"] = message.field("tools").clone();
    }
    ready
}

fn content(message: &Message, takes_parts: bool, is_exact: bool) -> Value {
    let given = match &message.content {
        Value::Array(parts) => parts.clone(),
        Value::Null => Vec::new(),
        text => vec![text.clone()],
    };
    let mut parts: Vec<Value> = given.iter().filter_map(as_text_part).collect();
    if let Some(refusal) = message.field("refusal").as_str().filter(|r| !r.is_empty())
        && message.role == "assistant"
        && message.text("").is_empty()
    {
        parts = vec![json!({"type": "text", "text": refusal})];
    }
    if is_exact && message.role == "system" {
        parts.retain_mut(|part| {
            let text = part["text"].as_str().unwrap_or_default();
            if !text.starts_with(BILLING_HEADER) {
                return true;
            }
            part["text"] = text.split_once('\n').map_or("", |(_, rest)| rest).into();
            part["text"] != ""
        });
    }
    parts.retain(|part| takes_parts || part["text"] != "");
    if takes_parts && message.role != "tool" && (is_exact || message.content.is_array()) {
        parts.into()
    } else {
        joined(&parts).into()
    }
}

/// Keys that vLLM does not know, such as `cache_control`, stay.
fn as_text_part(part: &Value) -> Option<Value> {
    let mut ready = json!({"type": "text", "text": text_of_part(part)?});
    for (key, value) in part.as_object().into_iter().flatten() {
        if !["type", "text", "refusal", "thinking"].contains(&&**key) {
            ready[key] = value.clone();
        }
    }
    Some(ready)
}

fn joined(parts: &[Value]) -> String {
    Vec::from_iter(parts.iter().filter_map(text_of_part)).join("\n")
}

/// Arguments that are no JSON object become an empty one.
fn tool_call(given: &Value, is_exact: bool) -> Value {
    if !given["function"].is_object() {
        return given.clone();
    }
    let arguments: Map<String, Value> = match &given["function"]["arguments"] {
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        other => other.as_object().cloned().unwrap_or_default(),
    };
    let mut call = given.clone();
    if is_exact {
        call = in_order(given, &["id", "function", "type"]);
        call["function"] = in_order(&given["function"], &["arguments", "name"]);
    }
    call["function"]["arguments"] = arguments.into();
    call
}

/// vLLM puts the keys that it knows first.
fn in_order(object: &Value, first: &[&str]) -> Value {
    let mut ordered = Map::from_iter(first.iter().map(|key| ((*key).to_owned(), Value::Null)));
    ordered.extend(object.as_object().cloned().unwrap_or_default());
    ordered.into()
}

/// For a template that does not know the role. It may take only one system message, and only first.
fn without_developer(mut messages: Vec<Value>) -> Vec<Value> {
    for message in messages.iter_mut().filter(|m| m["role"] == "developer") {
        message["role"] = "system".into();
        message.as_object_mut().map(|m| m.shift_remove("tools"));
    }
    if messages[1..].iter().all(|m| m["role"] != "system") {
        return messages;
    }
    let systems = messages.extract_if(.., |m| m["role"] == "system");
    let texts = systems.map(|message| match &message["content"] {
        Value::Array(parts) => joined(parts),
        text => text.as_str().unwrap_or_default().to_owned(),
    });
    let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()));
    messages.insert(0, json!({"role": "system", "content": texts.join("\n\n")}));
    messages
}

fn continued(call: &mut Call, messages: &mut [Value]) -> Result<String, String> {
    let last = messages.last_mut().map(|message| &mut message["content"]);
    let last = match last {
        Some(Value::Array(parts)) => parts.last_mut().map(|part| &mut part["text"]),
        text => text,
    };
    let Some(Value::String(answer)) = last else {
        return Err("the last message has no text to continue".to_owned());
    };
    let unmarked = answer.trim().to_owned();
    answer.push_str(MARK);
    let text = call.render(messages)?;
    let end = text.rfind(MARK.trim()).filter(|_| text.contains(&unmarked));
    let end = end.ok_or("it drops the message that is to be continued")?;
    // A template that trims the mark's space would have trimmed the answer's.
    Ok(if text[end..].starts_with(MARK) {
        text[..end].to_owned()
    } else {
        text[..end].trim_end().to_owned()
    })
}
