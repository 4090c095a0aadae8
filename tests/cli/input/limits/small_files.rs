//! Configs, tokenizers, templates and cards.

use serde_json::{Value, json};

use super::{check_inflated, check_with, hold_to_the_manual, run, zeros};
use crate::support::dialects::deepseek;
use crate::support::tiny::{eagle3, target};
use crate::support::{Project, Run};

const CONFIG: &str = "draft/config.json";

fn with_key(project: &Project, key: &str, value: impl Into<Value>) -> Run {
    project.save("draft", &eagle3().set(key, value));
    run(project, "check")
}

fn with_front_matter(project: &Project, yaml: String) -> Run {
    check_with(project, "draft/README.md", format!("---\n{yaml}\n---\n"))
}

fn with_template(template: &str) -> Run {
    let target = target().with_file("chat_template.jinja", template);
    run(&Project::with_pair(&target, &eagle3()), "test")
}

#[test]
fn each_limit_on_a_small_file_holds() {
    hold_to_the_manual(
        "A model's small files",
        &[
            ("A config, or another small file", 1, |p| {
                check_inflated(p, CONFIG)
            }),
            ("`tokenizer.json`", 1, |p| {
                check_inflated(p, "draft/tokenizer.json")
            }),
            ("A shard index", 1, |p| {
                check_inflated(p, "draft/model.safetensors.index.json")
            }),
            ("A model card", 3, |p| check_inflated(p, "draft/README.md")),
            ("Values in a JSON document", 1, |p| {
                check_with(p, CONFIG, zeros(2_000_001))
            }),
            ("JSON nesting", 1, |p| {
                check_with(p, CONFIG, "[".repeat(100_000))
            }),
            (
                "Values in a card's YAML, with aliases written out",
                3,
                |p| {
                    let level =
                        |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
                    with_front_matter(
                        p,
                        format!("a0: &a0 x\n{}", String::from_iter((0..20).map(level))),
                    )
                },
            ),
            ("YAML nesting", 3, |p| {
                with_front_matter(p, format!("a: {}{}", "[".repeat(65), "]".repeat(65)))
            }),
            ("YAML aliases", 3, |p| {
                with_front_matter(p, format!("a: &a x\nb: [{}]", "*a, ".repeat(10_001)))
            }),
            ("Tokens in a tokenizer or token map", 1, |p| {
                let text = format!(r#"{{"model": {{"vocab": {}}}}}"#, zeros(4_000_001));
                check_with(p, "draft/tokenizer.json", text)
            }),
            ("A chat template", 3, |_| {
                with_template(&"x".repeat((1 << 20) + 1))
            }),
            ("A template's steps for one prompt", 3, |_| {
                with_template(
                    "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
                )
            }),
            ("Any size or count in a config", 1, |p| {
                with_key(p, "hidden_size", 1e12)
            }),
            ("Layers", 1, |p| with_key(p, "num_hidden_layers", 4097)),
            ("Experts in all layers together", 1, |p| {
                let many = deepseek()
                    .set("model_type", "qwen3_moe")
                    .set("n_routed_experts", 1 << 14);
                p.save("target", &many.set("num_hidden_layers", 4096));
                run(p, "check --target target --draft draft")
            }),
            ("Patterns among a quantisation's exceptions", 3, |p| {
                with_key(
                    p,
                    "quantization_config",
                    json!({"ignore": vec!["re:a.*"; 10_001]}),
                )
            }),
        ],
    );
}

#[test]
fn a_template_cannot_fill_the_memory() {
    for (growth, end) in [
        ("n.v ~ n.v", "{{ n.v }}"),
        ("[n.v, n.v]", "{{ n.v | tojson }}"),
    ] {
        let template = format!(
            "{{% set n = namespace(v='x') %}}{{% for _ in range(40) %}}\
             {{% set n.v = {growth} %}}{{% endfor %}}{end}"
        );
        with_template(&template).exits(3).says("steps of work");
    }
    with_template("{{ 'x' * 20000000 }}")
        .exits(3)
        .says("limit of 16 MiB");
}

#[test]
fn an_absurd_number_in_a_config_is_a_finding() {
    let project = Project::with_draft(&eagle3());
    for key in [
        "hidden_size",
        "intermediate_size",
        "num_hidden_layers",
        "num_attention_heads",
        "num_key_value_heads",
        "head_dim",
        "vocab_size",
        "draft_vocab_size",
    ] {
        for value in [0.0, -1.0, 1e12] {
            let finding = with_key(&project, key, value).exits(1);
            finding.says("checkpoint::bad-config").says(key);
        }
    }
    let taps = Vec::from_iter(0..100_000);
    with_key(&project, "eagle_aux_hidden_state_layer_ids", taps)
        .exits(1)
        .says("at most 4096");
}
