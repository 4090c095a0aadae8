//! Which template is used, and that it renders as it does in transformers.

use serde_json::{Value, json};

use super::{OTHER_PROMPT, ask, on_engine, prompts, with_template};
use crate::support::model::Model;
use crate::support::tiny;

/// Each with what transformers 5.25 makes of it.
const RENDERINGS: [(&str, &str); 26] = [
    ("{{ lipsum is defined }}", "True"),
    ("{{ bos_token }}{{ messages[0].content.strip() }}", "<s><é>"),
    ("\n  {% if tools is none %}\r\nx\r\n  {% endif %}\n", "x\n"),
    (
        "{{ tools is iterable }}{{ nothing is iterable }}{{ d is sequence }}{{ true is number }}",
        "FalseTrueTrueTrue",
    ),
    (
        "{% set y = 1 %}{%- generation -%} {% set y = 2 %}{{ y }} {%- endgeneration %}{{ y }}",
        "21",
    ),
    ("{{ '{% generation %}' }}", "{% generation %}"),
    (
        "{{ strftime_now('%d %b %Y%Z %x') }}",
        "01 Jan 2025 01/01/25",
    ),
    (
        "{{ messages | tojson(ensure_ascii=false) }}",
        r#"[{"role": "user", "content": " <é> "}]"#,
    ),
    (
        "{{ d | tojson(separators=(',', ':'), sort_keys=true) }}",
        r#"{"a":null,"z":[2.5e-09,"it's"]}"#,
    ),
    ("{{ 'é😀' | tojson(true) }}", r#""\u00e9\ud83d\ude00""#),
    ("{{ [1, {}] | tojson(indent=4) }}", "[\n    1,\n    {}\n]"),
    (
        "{{ {1: 1e22} | tojson(indent='\\t') }}",
        "{\n\t\"1\": 1e+22\n}",
    ),
    ("{{ d }}", r#"{'z': [2.5e-09, "it's"], 'a': None}"#),
    (
        "{{ 'at ' ~ d.z[0] }} {{ d.z[0] is float }}",
        "at 2.5e-09 True",
    ),
    ("{{ ('a\u{a0}',) }}", r"('a\xa0',)"),
    (
        "{{ 'a<'|safe + d.z[1] + '\"' }}{{ 1 + 2 }}{{ [1] + [2] }}",
        "a<it&#39;s&#34;3[1, 2]",
    ),
    ("{{ '\"/' | e }}", "&#34;/"),
    (
        "{{ 'y' if d['items'] else 'n' }}{{ {'items': {'a': 1}}.items.a }}{{ {'items': 2}['items'] }}",
        "y2",
    ),
    (
        "{% macro m(a=1, b=2) -%}\n <{{ a }}{{ b }}>{% endmacro %}{{ m(d.x) }}{{ m(b=d.a) }}{{ m() }}",
        "<2><1None><12>",
    ),
    ("{% set n = namespace(items=3) %}{{ n.items }}", "3"),
    ("{{ 'y' if messages | selectattr('x') else 'n' }}", "y"),
    (
        "{{ 'a,b,c'.rsplit(',', 1) }}{{ ' a b c '.split(maxsplit=1) }}{{ 'a=b'.partition('=')[2] }}",
        "['a,b', 'c']['a', 'b c ']b",
    ),
    (
        "{{ 'a\\rb\\r\\nc'.splitlines() }}{{ 'get_time'.title() }}{{ 'éab'.index('b') }}",
        "['a', 'b', 'c']Get_Time2",
    ),
    ("{{ 'a\\nb\\n' | indent(2) }}", "a\n  b\n"),
    (
        "{{ 'x' | int }}{{ ' 3 ' | int }}{{ 'x' | float(-1.0) }}",
        "03-1.0",
    ),
    (r"{{ '\U0001F600\/' }}", r"😀\/"),
];

#[test]
fn templates_render_as_in_transformers() {
    let branch = |(number, (source, _))| format!("{{% if n == {number} %}}{source}{{% endif %}}");
    let template: String = RENDERINGS.into_iter().enumerate().map(branch).collect();
    let entry = |number| {
        let variables = json!({"n": number, "d": {"z": [2.5e-9, "it's"], "a": null}});
        json!({"prompt": " <é> ", "chat_template_kwargs": variables})
    };
    let entries = Vec::from_iter((0..RENDERINGS.len()).map(entry));
    let run = ask(&on_engine(&with_template(&template), "", &[]), &entries).exits(0);
    assert_eq!(prompts(&run), RENDERINGS.map(|(_, text)| text));
}

#[test]
fn a_template_that_fails_is_named_with_its_prompt() {
    for (template, cause) in [
        ("{{ raise_exception('no such turn') }}", "no such turn"),
        ("x{% for tool in tools %}{% endfor %}", "not iterable"),
    ] {
        let entry = json!({"id": "q7", "prompt": "Hi"});
        ask(&on_engine(&with_template(template), "", &[]), &[entry])
            .exits(3)
            .finds(&[OTHER_PROMPT])
            .says("p.jsonl, prompt q7")
            .says(cause)
            .says("input_ids");
    }
}

fn with_and_without_tools() -> [Value; 2] {
    let tools = json!([{"type": "function", "function": {"name": "f"}}]);
    [
        json!({"prompt": "a"}),
        json!({"prompt": "a", "tools": tools}),
    ]
}

#[test]
fn a_named_template_is_chosen_as_each_engine_does() {
    let listed = tiny::standalone().changing_json("tokenizer_config.json", |config| {
        let named = |name| json!({"name": name, "template": name});
        config["chat_template"] = json!(["rag", "default", "tool_use"].map(named));
    });
    let in_files =
        with_template("default").with_file("additional_chat_templates/tool_use.jinja", "tool_use");
    let replaced = with_template("old").with_file("additional_chat_templates/default.jinja", "new");
    let with_processor = with_template("own")
        .with_file("chat_template.json", r#"{"chat_template": "shared"}"#)
        .with_file("preprocessor_config.json", "{}");
    let by_name = ["--hf-chat-template-name", "tool_use"];
    for (target, engine, args, expected) in [
        (&listed, "vllm", &[][..], ["default", "tool_use"]),
        (&listed, "sglang", &[], ["rag"; 2]),
        (&listed, "sglang", &by_name, ["tool_use"; 2]),
        (&in_files, "", &[], ["default", "tool_use"]),
        (&in_files, "sglang", &[], ["default"; 2]),
        (&replaced, "vllm", &[], ["new"; 2]),
        (&with_processor, "vllm", &[], ["shared", "own"]),
    ] {
        let run = ask(&on_engine(target, engine, args), &with_and_without_tools()).exits(0);
        assert_eq!(prompts(&run), expected, "{engine} {args:?}");
    }
}

#[test]
fn the_engines_own_template_and_arguments_are_used() {
    const DEFAULTS: &str = "--default-chat-template-kwargs";
    let entries = [
        json!({"prompt": "a"}),
        json!({"prompt": "a", "chat_template_kwargs": {"tone": "own"}}),
    ];
    let in_a_file = ["--chat-template", "t.jinja", DEFAULTS, r#"{"tone": "dry"}"#];
    let dotted = format!("{DEFAULTS}.tone=7");
    let literal = ["--chat_template", "={{ tone }}", &dotted];
    for (engine, args, expected) in [
        ("vllm", &in_a_file[..], ["dry\\n.", "own\\n."]),
        ("sglang", &in_a_file, ["dry\n.", "own\n."]),
        ("vllm", &literal, ["=7", "=own"]),
    ] {
        let project = on_engine(&tiny::standalone(), engine, args);
        project.write("pairs/p/t.jinja", "{{ tone }}\\n.\r\n");
        assert_eq!(prompts(&ask(&project, &entries).exits(0)), expected);
    }
}

#[test]
fn what_only_the_engine_can_format_is_unproven_until_the_prompts_are_ids() {
    let usual = tiny::standalone();
    let own_code = tiny::standalone().changing_json("tokenizer_config.json", |config| {
        config["auto_map"] = json!({"AutoTokenizer": ["own.Tokenizer", null]});
    });
    let mistral = tiny::standalone().with_file("tekken.json", "{}");
    let deepseek = tiny::standalone().of_class("DeepseekV32ForCausalLM");
    let untemplated = deepseek.clone().with_file("tokenizer_config.json", "{}");
    // SGLang uses this one's template.
    for engine in ["", "sglang"] {
        ask(
            &on_engine(&deepseek, engine, &[]),
            &[json!({"prompt": "a"})],
        )
        .exits(0);
    }
    let cases: [(&Model, &str, &[&str], &str); 9] = [
        (&deepseek, "vllm", &[], "vLLM formats"),
        (&untemplated, "", &[], "engines format"),
        (
            &usual,
            "vllm",
            &["--chat-template", "/srv/gone.jinja"],
            "gone.jinja",
        ),
        (
            &usual,
            "vllm",
            &["--tokenizer-mode", "deepseek_v32"],
            "in code",
        ),
        (
            &usual,
            "vllm",
            &["--default-chat-template-kwargs", "{a}"],
            "no JSON",
        ),
        (&usual, "sglang", &["--chat-template", "chatml"], "in code"),
        (
            &usual,
            "sglang",
            &["--tool-call-parser", "deepseekv4"],
            "in code",
        ),
        (&mistral, "sglang", &[], "in code"),
        (&own_code, "vllm", &["--trust-remote-code"], "own code"),
    ];
    for (target, engine, args, cause) in cases {
        let project = on_engine(target, engine, args);
        let run = ask(&project, &[json!({"prompt": "a"})]);
        run.exits(3).finds(&[OTHER_PROMPT]).says(cause);
        ask(&project, &[json!({"input_ids": [7]})])
            .exits(0)
            .finds(&[]);
    }
}

#[test]
fn without_a_template_text_is_run_bare_and_a_chat_is_unproven() {
    let base = tiny::standalone().with_file("tokenizer_config.json", "{}");
    let project = on_engine(&base, "", &[]);
    assert_eq!(
        prompts(&ask(&project, &[json!({"prompt": "a"})]).exits(0)),
        ["<s>a"]
    );
    let parts = json!([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]);
    let chat = json!({"messages": [{"role": "user", "content": parts}]});
    let run = ask(&project, &[chat]).exits(3).says("has no chat template");
    assert_eq!(prompts(&run), ["<s>a\nb"]);
}
