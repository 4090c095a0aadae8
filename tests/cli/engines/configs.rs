//! Configs and other files that an engine refuses, or fills in otherwise than they were meant.

use serde_json::{Value, json};

use super::{SGLANG, VLLM, args, assert_codes, check_with};
use crate::support::Project;
use crate::support::dialects::{qwen3_5, qwen3_head, speculators};
use crate::support::model::Model;
use crate::support::tiny::{TARGET, WIDTH, eagle3, standalone, target};

type Change = fn(Model) -> Model;

fn rope(model: Model, settings: Value) -> Model {
    model.set("rope_scaling", settings)
}

#[test]
fn a_config_that_both_engines_refuse_fails_on_either_side() {
    let changes: [(Change, &str); 14] = [
        (|m| m.set("hidden_act", "gelu_new"), "only with `silu`"),
        (|m| m.set("hidden_act", "swish"), "only with `silu`"),
        (|m| m.unset("model_type"), "no `model_type`"),
        (|m| m.set("attention_bias", json!(null)), "must be bool"),
        (|m| m.set("num_key_value_heads", 2.0), "must be int"),
        (|m| m.set("rms_norm_eps", 1), "must be float"),
        (|m| m.set("pad_token_id", "0"), "must be int or null"),
        (|m| m.set("torch_dtype", "fp16"), "`fp16`"),
        (|m| m.set("dtype", "torch.bfloat16"), "`torch.bfloat16`"),
        (|m| m.set("layer_types", ["full_attention"; 3]), "3 entries"),
        (|m| rope(m, json!({"type": "yarn"})), "`factor`"),
        (
            |m| {
                rope(
                    m,
                    json!({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1}),
                )
            },
            "`high_freq_factor`",
        ),
        (
            |m| m.set("rope_parameters", json!({"rope_type": "llama31"})),
            "no RoPE type `llama31`",
        ),
        (|m| rope(m, json!("linear")), "no object"),
    ];
    for (change, words) in changes {
        for (side, project) in [
            ("draft's config", Project::with_draft(&change(eagle3()))),
            (
                "target's config",
                Project::with_pair(&change(target()), &eagle3()),
            ),
        ] {
            for engine in [SGLANG, VLLM] {
                let run = check_with(&project, engine, "").exits(1);
                run.says("engine::config").says(side).says(words);
            }
        }
        // Releases on transformers 4 check few types, so some engine may still run those files.
        let unnamed = Project::with_draft(&change(eagle3())).json("check");
        let is_refused_by_all = ["silu", "model_type", "float16", "fp16"]
            .iter()
            .any(|w| words.contains(w));
        let is_run_by_some = ["bool", "or null", "be float"]
            .iter()
            .any(|w| words.contains(w));
        let unnamed = unnamed.says("SGLang").says("vLLM").says(words);
        if is_refused_by_all {
            unnamed.finds(&["engine::config"]).exits(1);
        } else if is_run_by_some {
            unnamed.finds(&["engine::not-portable"]).exits(0);
        }
    }
}

#[test]
fn what_is_refused_depends_on_the_release_and_the_class() {
    let null = eagle3().set("tie_word_embeddings", json!(null));
    let remote = null
        .clone()
        .set("auto_map", json!({"AutoConfig": "own.Config"}));
    let ntk = rope(eagle3(), json!({"rope_type": "ntk", "factor": 1.0}));
    let twice = rope(
        eagle3(),
        json!({"rope_type": "linear", "type": "dynamic", "factor": 1.0}),
    );
    for (draft, engine, flags, expected) in [
        (&null, "sglang@0.5.10", "", ""),
        (&null, "sglang@0.5.11", "", "config"),
        (
            &eagle3().set("hidden_size", 64.0),
            "sglang@0.5.10",
            "",
            "config",
        ),
        (&remote, VLLM, "", "config"),
        (&remote, VLLM, "--trust-remote-code", ""),
        (&speculators(), VLLM, "", ""),
        (&standalone().unset("architectures"), SGLANG, "", "config"),
        (&standalone().unset("architectures"), VLLM, "", ""),
        (&ntk, VLLM, "", ""),
        (&ntk, SGLANG, "", "config"),
        (&twice, VLLM, "", "config"),
        (&twice, SGLANG, "", ""),
        (
            &eagle3().set("torch_dtype", "half"),
            SGLANG,
            "--dtype float16",
            "",
        ),
        (&eagle3(), SGLANG, "--dtype bf16", "flags"),
    ] {
        assert_codes(
            &check_with(&Project::with_draft(draft), engine, &args(flags)),
            expected,
        );
    }
}

#[test]
fn an_absent_size_gets_its_familys_default() {
    let on_vllm =
        |target: &Model, draft: &Model| check_with(&Project::with_pair(target, draft), VLLM, "");
    on_vllm(&target(), &qwen3_head().unset("head_dim")).fails_with(
        "engine::config",
        &["`head_dim` for 128", "set `head_dim` to 16"],
    );
    on_vllm(&target().set("model_type", "gemma2"), &eagle3()).fails_with(
        "engine::config",
        &["`head_dim` for 256", "the target's weights have 16"],
    );

    let mut ungrouped = standalone()
        .set("model_type", "mistral")
        .unset("num_key_value_heads");
    for name in [
        "0.self_attn.k",
        "0.self_attn.v",
        "1.self_attn.k",
        "1.self_attn.v",
    ] {
        ungrouped = ungrouped.with_shapes(
            "model.layers.",
            &[(&format!("{name}_proj.weight"), &[WIDTH, WIDTH])],
        );
    }
    on_vllm(&target(), &ungrouped)
        .fails_with("engine::config", &["`num_key_value_heads` for 8", "have 4"]);
    on_vllm(&target(), &ungrouped.set("model_type", "llama")).finds(&[]);

    on_vllm(&target().unset("vocab_size"), &eagle3())
        .fails_with("engine::config", &["`vocab_size` for 32000", "have 320"]);

    // Weights that were made for the default are sound.
    let shapes: [(&str, &[usize]); 6] = [
        ("q_proj.weight", &[512, 2 * WIDTH]),
        ("k_proj.weight", &[256, 2 * WIDTH]),
        ("v_proj.weight", &[256, 2 * WIDTH]),
        ("o_proj.weight", &[WIDTH, 512]),
        ("q_norm.weight", &[128]),
        ("k_norm.weight", &[128]),
    ];
    let wide = qwen3_head()
        .unset("head_dim")
        .with_shapes("midlayer.self_attn.", &shapes);
    on_vllm(&target(), &wide).finds(&[]).exits(0);

    let long = target().set("max_position_embeddings", 4096);
    on_vllm(&long, &eagle3().unset("max_position_embeddings"))
        .passes_with("engine::short-context")
        .says("2048");
}

#[test]
fn the_rope_base_must_survive_the_class() {
    let nested = json!({"rope_type": "default", "rope_theta": 250_000});
    let both = rope(
        eagle3().set("rope_parameters", nested.clone()),
        json!({"rope_type": "linear", "factor": 1.0}),
    );
    for engine in [SGLANG, VLLM] {
        check_with(&Project::with_draft(&both), engine, "")
            .fails_with("engine::rope", &["10000", "250000"]);
        let kept = both.clone().set("rope_theta", 250_000);
        assert_codes(&check_with(&Project::with_draft(&kept), engine, ""), "");
    }
    let mut qwen = qwen3_5();
    qwen.config["text_config"]["rope_parameters"] = nested;
    let run = Project::with_pair(&qwen, &eagle3())
        .json(&format!("check --target {TARGET} --engine sglang@0.5.9"));
    assert_codes(&run, "");
}

#[test]
fn a_file_with_a_byte_order_mark_is_named_wherever_an_engine_reads_it() {
    let marked = |text: &str| format!("\u{feff}{text}").into_bytes();
    let wide = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect()
    };
    let sharded = Model {
        shards: 2,
        ..target()
    }
    .with_file("generation_config.json", "{}")
    .with_file("preprocessor_config.json", "{ }");
    let text = |name: &str| String::from_utf8(sharded.files()[name].clone()).unwrap();
    for name in [
        "tokenizer_config.json",
        "generation_config.json",
        "preprocessor_config.json",
        "model.safetensors.index.json",
    ] {
        for (bytes, how) in [
            (marked(&text(name)), "byte-order mark"),
            (wide(&text(name)), "UTF-16"),
        ] {
            let project = Project::with_pair(&sharded.clone().with_file(name, bytes), &eagle3());
            check_with(&project, SGLANG, "").fails_with("engine::config", &[name, how]);
        }
    }

    let config = format!("{:#}", eagle3().config);
    let project = Project::with_draft(&eagle3().with_file("config.json", marked(&config)));
    check_with(&project, VLLM, "").fails_with("engine::config", &["the draft's config.json"]);
    project
        .json("check")
        .fails_with("engine::config", &["byte-order mark"]);

    let harmless = eagle3()
        .with_file("config.json", config.replace('\n', "\r\n"))
        .with_file("tokenizer_config.json", marked("{}"));
    check_with(&Project::with_draft(&harmless), VLLM, "").finds(&[]);
}
