//! Logged requests become the prompt that the named engine builds, or the result says why not.
//! The expected texts are those of vLLM 0.35.0 and SGLang 1.0.1.

use serde_json::{Value, json};

use super::{OTHER_PROMPT, ask, on_engine, prompts, with_template};
use crate::support::tiny::{eagle3, target};
use crate::support::{Project, Run};

const TURNS: &str = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}\
                     {% if add_generation_prompt %}<go>{% endif %}";

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn two_parts() -> Value {
    json!([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}])
}

fn calling(arguments: &str) -> Value {
    let function = json!({"name": "f", "arguments": arguments});
    let call = json!({"id": "1", "type": "function", "function": function});
    let result = json!({"role": "tool", "tool_call_id": "1", "content": two_parts()});
    json!({"messages": [user("q"), {"role": "assistant", "content": null, "tool_calls": [call]}, result]})
}

fn run(template: &str, engine: &str, entry: &Value) -> Run {
    let project = on_engine(&with_template(template), engine, &[]);
    ask(&project, std::slice::from_ref(entry))
}

/// With no engine named, on vLLM and on SGLang.
#[track_caller]
fn assert_prompts(template: &str, entry: Value, expected: [&str; 3]) {
    let found =
        ["", "vllm", "sglang"].map(|e| prompts(&run(template, e, &entry).exits(0)).concat());
    assert_eq!(found, expected);
}

#[test]
fn a_tool_calls_arguments_are_parsed_and_its_null_content_is_filled() {
    assert_prompts(
        "{{ messages[1].content + '|' }}{{ messages[1].tool_calls[0].function | tojson }}\
         {{ messages[2].content }}",
        calling(r#"{"x":1}"#),
        [
            "|{\"name\": \"f\", \"arguments\": {\"x\": 1}}a\nb",
            "|{\"arguments\": {\"x\": 1}, \"name\": \"f\"}a\nb",
            "|{\"name\": \"f\", \"arguments\": {\"x\": 1}}a b",
        ],
    );
}

#[test]
fn an_empty_part_and_a_streamed_calls_index_fare_as_on_each_engine() {
    let mut entry = calling("{}");
    entry["messages"][0]["content"] = two_parts();
    entry["messages"][0]["content"][0]["text"] = json!("");
    entry["messages"][1]["tool_calls"][0]["index"] = json!(0);
    assert_prompts(
        "{{ messages[0].content }}|{{ messages[1].tool_calls[0] | join(',') }}",
        entry,
        [
            "b|id,type,function,index",
            "b|id,function,type,index",
            " b|id,index,type,function",
        ],
    );
}

#[test]
fn text_parts_are_joined_unless_the_engine_sees_a_loop_over_them() {
    let entry = || json!({"messages": [user(two_parts()), user("c")]});
    assert_prompts(
        "{% for m in messages %}{{ m.content }};{% endfor %}",
        entry(),
        ["a\nb;c;", "a\nb;c;", "a b;c;"],
    );
    let shown = "{% if c is string %}={{ c }}{% else %}{% for p in c %}+{{ p.text }}{% endfor %}\
                 {% endif %}";
    // Only vLLM follows the content through a renamed list and into a macro.
    assert_prompts(
        &format!(
            "{{% macro show(c) %}}{shown}{{% endmacro %}}{{% set rest = messages[0:] | list %}}\
             {{% for turn in rest %}}{{{{ show(turn['content']) }}}}{{% endfor %}}"
        ),
        entry(),
        ["+a+b=c", "+a+b+c", "=a b=c"],
    );
    // Only SGLang goes by a word.
    assert_prompts(
        &format!(
            "{{# image #}}{{% for m in messages %}}{{% set c = m.content %}}{shown}{{% endfor %}}"
        ),
        entry(),
        ["=a\nb=c", "=a\nb=c", "+a+b=c"],
    );
}

#[test]
fn tools_reach_the_template_as_each_engine_writes_them() {
    let tool = |name| json!({"function": {"parameters": {}, "name": name}, "type": "function"});
    let choice = json!({"type": "function", "function": {"name": "g"}});
    let vllm = "name,description,parameters:f;name,description,parameters:g;";
    assert_prompts(
        "{% for t in tools %}{{ t.function | join(',') }}:{{ t.function.name }};{% endfor %}",
        json!({"messages": [user("q")], "tools": [tool("f"), tool("g")], "tool_choice": choice}),
        [vllm, vllm, "parameters,name,description:g;"],
    );
}

#[test]
fn a_requests_switches_reach_the_template() {
    assert_prompts(
        "{{ reasoning_effort }},{{ enable_thinking }},{{ thinking }},{{ tone }}",
        json!({"messages": [user("q")], "reasoning_effort": "none",
               "extra_body": {"chat_template_kwargs": {"tone": "dry"}}}),
        ["none,False,,dry", "none,False,,dry", "none,False,False,dry"],
    );
    assert_prompts(
        TURNS,
        json!({"messages": [user("q")], "add_generation_prompt": false, "add_special_tokens": true}),
        ["<s><user>q", "<s><user>q", "<user>q<go>"],
    );
    assert_prompts(
        TURNS,
        json!({"messages": [user("q"), {"role": "assistant", "content": "It "}],
               "add_generation_prompt": false, "continue_final_message": true}),
        [
            "<user>q<assistant>It ",
            "<user>q<assistant>It ",
            "<user>q<go>It ",
        ],
    );
    assert_prompts(
        TURNS,
        json!({"messages": [user("q"), {"role": "developer", "content": "d"}]}),
        [
            "<system>d<user>q<go>",
            "<system>d<user>q<go>",
            "<user>q<developer>d<go>",
        ],
    );
}

#[test]
fn a_batch_file_and_a_logged_completion_are_read_as_they_were_sent() {
    let answered = json!([user("q"), {"role": "assistant", "content": "a"}]);
    let entries = [
        json!({"custom_id": "r1", "url": "/v1/chat/completions", "body": {"messages": answered}}),
        json!({"custom_id": "r2", "url": "/v1/completions", "body": {"prompt": "raw"}}),
        json!({"id": "r3", "model": "m", "max_tokens": 9, "prompt": [64, 65]}),
        json!({"id": "r4", "messages": answered, "body": "a column of a data set"}),
    ];
    let run = ask(&on_engine(&with_template(TURNS), "vllm", &[]), &entries).exits(0);
    assert_eq!(run.results("id"), ["r1", "r2", "r3", "r4"]);
    let expected = ["<user>q<assistant>a<go>", "<s>raw", "ab", "<user>q<go>"];
    assert_eq!(prompts(&run), expected);
}

#[test]
fn nothing_that_would_change_the_prompt_is_dropped_in_silence() {
    let with = |key: &str, value: Value| json!({"messages": [user("q")], key: value});
    let image = json!([{"type": "image_url", "image_url": {"url": "data:,"}}, "q"]);
    let opening = json!([{"from": "human", "value": "q"}]);
    for (engine, entry, cause) in [
        ("", json!({"messages": [user(image)]}), "`image_url`"),
        ("", with("system", json!("Be brief.")), "`system`"),
        (
            "",
            json!({"conversations": opening, "tools": "[]"}),
            "`tools`",
        ),
        ("", with("tools", json!([{"name": "f"}])), "function.name"),
        ("vllm", with("chat_template", json!("x")), "`chat_template`"),
        ("vllm", with("truncate_prompt_tokens", json!(3)), "truncate"),
        (
            "vllm",
            with("continue_final_message", json!(true)),
            "refuses",
        ),
        (
            "sglang",
            with("thinking", json!({"type": "on"})),
            "`thinking`",
        ),
        ("sglang", calling("{"), "no JSON object"),
        ("sglang@0.5.13", calling("{}"), "SGLang 0.5.13"),
    ] {
        let run = run(TURNS, engine, &entry).exits(3);
        run.finds(&[OTHER_PROMPT]).says("line-1").says(cause);
    }
    let harmless = json!({"messages": [user("q")], "temperature": 0, "reasoning": "a column"});
    run(TURNS, "sglang@0.5.13", &harmless).exits(0).finds(&[]);
}

#[test]
fn a_message_that_no_engine_takes_is_refused_by_its_line() {
    for (content, cause) in [
        (json!(7), "neither text nor a list of parts"),
        (json!([{"type": "text"}]), "a part with no `text`"),
    ] {
        let entry = json!({"body": {"messages": [user(content)]}});
        run(TURNS, "", &entry).exits(2).says("line 1").says(cause);
    }
}

#[test]
fn a_test_on_other_prompts_is_unproven_unless_that_is_allowed() {
    let project = Project::with_pair(&target(), &eagle3());
    let line =
        |n| json!({"prompt": format!("question {n}"), "system": "secret"}).to_string() + "\n";
    project.write("p.jsonl", (0..16).map(line).collect::<String>());
    let run = project.json("test --prompts p.jsonl").exits(3);
    let run = run.finds(&[OTHER_PROMPT]).says("16 prompts of p.jsonl");
    assert!(!run.stdout.contains("secret"));
    project.add_to_pair_file(&format!(
        "[[allow]]\ncode = \"{OTHER_PROMPT}\"\nreason = \"unused\""
    ));
    project.json("test --prompts p.jsonl").exits(0);
}
