//! A request as SGLang hands it to the template.

use serde_json::{Map, Value, json};

use crate::chat::{Doubt, Message, Options};
use crate::engine::chat::{Call, DEFAULTS_FLAG, Rendered, with_function};
use crate::engine::sglang::releases::ID;

const ROLES: [&str; 8] = [
    "user",
    "system",
    "assistant",
    "tool",
    "function",
    "developer",
    "latest_reminder",
    "root",
];

pub fn render(call: &mut Call) -> Result<Rendered, String> {
    let request = call.request;
    let options = &*request.options;
    let prepare = |message| prepared(message, call.takes_parts, call.doubts);
    let mut messages: Vec<Value> = request.messages.iter().map(prepare).collect();
    let mut opening = String::new();
    if let Some(last) = messages.last_mut().filter(|m| m["role"] == "assistant")
        && let Some(text) = last["content"].as_str().map(str::to_owned)
    {
        if options.continue_final_message == Some(true) {
            opening = text;
            messages.pop();
        } else if last["reasoning_content"].is_null() {
            *last = json!({"role": "user", "content": text});
        }
    }
    call.set("add_generation_prompt", true);
    set_variables(call);

    let tools = chosen_tools(options);
    let mut render = |tools: Vec<Value>| {
        if !tools.is_empty() {
            call.set("tools", tools);
        }
        call.render(&messages)
    };
    // A template that fails is tried again with the bare functions.
    let functions = tools.iter().map(|tool| tool["function"].clone()).collect();
    let text = match render(tools.clone()) {
        Err(_) if !tools.is_empty() => render(functions),
        rendered => rendered,
    };
    Ok(Rendered {
        opening,
        ..Rendered::bare(text?, false)
    })
}

fn set_variables(call: &mut Call) {
    let options = &*call.request.options;
    let mut own = options.chat_template_kwargs.clone().unwrap_or_default();
    own.retain(|name, value| name != "reasoning_effort" || !value.is_null());
    let effort = match &options.reasoning_effort {
        off if off == "off" => "none".into(),
        effort => effort.clone(),
    };
    if !effort.is_null() {
        for name in ["thinking", "enable_thinking"] {
            own.entry(name).or_insert((effort != "none").into());
        }
        call.set("reasoning_effort", effort);
    }
    let defaults = call.settings.object(DEFAULTS_FLAG);
    call.variables.extend(defaults.into_iter().chain(own));

    let jinja = call.jinja;
    let effort = call.variables.get("reasoning_effort");
    // Nemotron 3 Super's own switch.
    if effort.is_some_and(|effort| effort == "low")
        && jinja.mentions("low_effort")
        && jinja.mentions("truncate_history_thinking")
    {
        call.variables.entry("low_effort").or_insert(true.into());
    }
    // What SGLang does with these depends on the model's reasoning parser.
    let parser = call.settings.flags.text("--reasoning-parser");
    if parser.is_some() && !options.response_format.is_null() && jinja.mentions("response_format") {
        let cause = "SGLang may give `response_format` to this template";
        call.doubts.push(Doubt::left_to_the_engine(cause));
    }
    if parser == Some("hunyuan") && jinja.mentions("reasoning_effort") {
        let cause = "SGLang chooses this template's `reasoning_effort` in code";
        call.doubts.push(Doubt::left_to_the_engine(cause));
    }
}

fn chosen_tools(options: &Options) -> Vec<Value> {
    let is_chosen = |tool: &&Value| match &options.tool_choice {
        choice @ Value::Object(_) => choice["function"]["name"] == tool["function"]["name"],
        choice => choice != "none",
    };
    options.tools().iter().filter(is_chosen).map(tool).collect()
}

/// The keys that it was given come first, in their order.
fn tool(given: &Value) -> Value {
    let mut function = given["function"].as_object().cloned().unwrap_or_default();
    let always = ["description", "name", "parameters"];
    function.retain(|key, value| {
        always.contains(&&**key)
            || (["strict", "defer_loading"].contains(&&**key) && !value.is_null())
    });
    for key in always {
        function.entry(key).or_insert(Value::Null);
    }
    with_function(given, function.into())
}

fn prepared(message: &Message, takes_parts: bool, doubts: &mut Vec<Doubt>) -> Value {
    let role = message.role.to_lowercase();
    if !ROLES.contains(&&*role) {
        doubts.push(Doubt::refused(ID, "a role that it does not know"));
    }
    let parts = message.content.as_array().map_or(&[][..], Vec::as_slice);
    let texts = |kinds: [&'static str; 2]| {
        let chosen = parts.iter();
        let chosen = chosen.filter(move |part| kinds.iter().any(|kind| part["type"] == *kind));
        chosen.filter_map(|part| part["thinking"].as_str().or(part["text"].as_str()))
    };
    let said = texts(["text", "input_text"]);
    let content = match &message.content {
        Value::Array(_) if takes_parts && role != "tool" => said
            .map(|text| json!({"type": "text", "text": text}))
            .collect(),
        Value::Array(_) => Vec::from_iter(said).join(" ").into(),
        Value::Null => "".into(),
        text => text.clone(),
    };
    let mut ready = Map::from_iter([("role".to_owned(), Value::from(&*role))]);
    if role != "user" {
        let thought: String = texts(["thinking", "reasoning"]).collect();
        let reasoning = message.field("reasoning_content").as_str();
        let reasoning = reasoning.or(message.reasoning().filter(|_| role == "assistant"));
        let reasoning = reasoning.or(Some(&*thought).filter(|text| !text.is_empty()));
        let calls = message.field("tool_calls").as_array();
        let calls = calls.map(|calls| Value::from_iter(calls.iter().map(|c| tool_call(c, doubts))));
        let tools = message.field("tools").as_array();
        let given = |key: &'static str| (key, message.field(key).clone());
        let fields = [
            given("tool_call_id"),
            given("name"),
            given("phase"),
            ("reasoning_content", reasoning.into()),
            ("tool_calls", calls.into()),
            (
                "tools",
                tools.map(|t| Value::from_iter(t.iter().map(tool))).into(),
            ),
            given("prefix"),
        ];
        let present = fields.into_iter().filter(|(_, value)| !value.is_null());
        ready.extend(present.map(|(key, value)| (key.to_owned(), value)));
    }
    let place = if takes_parts && message.content.is_array() {
        ready.len()
    } else {
        1
    };
    ready.shift_insert(place, "content".to_owned(), content);
    ready.into()
}

fn tool_call(given: &Value, doubts: &mut Vec<Doubt>) -> Value {
    let mut arguments = given["function"]["arguments"].clone();
    if let Value::String(text) = &arguments {
        let parsed = serde_json::from_str::<Map<String, Value>>(text);
        if parsed.is_err() {
            let what = "a tool call whose `arguments` are no JSON object";
            doubts.push(Doubt::refused(ID, what));
        }
        arguments = parsed.unwrap_or_default().into();
    }
    let function = json!({"name": given["function"]["name"], "arguments": arguments});
    json!({"id": given["id"], "index": given["index"], "type": "function", "function": function})
}
