//! What each release does with a pair, on both sides of the release at which that changes.

mod assistants;
mod blocks;
mod caches;
mod configs;
mod conflicts;
mod defects;
mod every_release;
mod features;
mod flags;
mod forms;
mod hybrids;
mod keys;
mod lengths;
mod parallel;
mod quantisation;
mod releases;
mod sources;
mod vllm_flags;
mod weakening;
mod xpress;

use serde_json::{Value, json};

use crate::support::dialects::*;
use crate::support::model::Model;
use crate::support::tiny::{VOCAB, WIDTH, eagle, eagle3, standalone, target};
use crate::support::{PAIR_FILE, Project, Run};

const CHAIN: &str = "--steps 3 --topk 1";

/// The engine's findings that are no mere notes.
fn engine_codes(run: &Run) -> Vec<&str> {
    let findings = run.report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|f| f["severity"] != "note");
    let mut codes: Vec<&str> = findings
        .filter_map(|f| f["code"].as_str()?.strip_prefix("engine::"))
        .collect();
    codes.dedup();
    codes
}

#[track_caller]
fn assert_codes(run: &Run, expected: &str) {
    assert_eq!(
        engine_codes(run).join(" "),
        expected,
        "{}{}",
        run.stdout,
        run.stderr
    );
}

const SGLANG: &str = "sglang@1.0.1";
const VLLM: &str = "vllm@0.36.0";

/// `check` of a chain, with these lines after the name under `[engine]`.
fn check_with(project: &Project, engine: &str, lines: &str) -> Run {
    let pair = project.read(PAIR_FILE);
    let (name, version) = engine.split_once('@').unwrap();
    project.add_to_pair_file(&format!(
        "[engine]\nname = '{name}'\nversion = '{version}'\n{lines}"
    ));
    let run = project.json(&format!("check {CHAIN}"));
    project.write(PAIR_FILE, pair);
    run
}

/// The `args` line for flags that hold no space.
fn args(flags: &str) -> String {
    format!(
        "args = {}",
        json!(flags.split_whitespace().collect::<Vec<_>>())
    )
}

fn sglang_eagle() -> Model {
    eagle().of_class("LlamaForCausalLMEagle")
}

fn prefixed(head: Model) -> Model {
    head.renaming(|name| {
        if name.len() == 3 || name.starts_with("lm_head") {
            name.into()
        } else {
            format!("model.{name}")
        }
    })
}

fn four_taps() -> Model {
    eagle3().with_shapes("", &[("fc.weight", &[WIDTH, 4 * WIDTH])])
}

#[test]
fn drafts_on_releases() {
    let unbiased = || eagle().set("bias", false).without("fc.bias");
    let first_norm = json!({"use_input_layernorm_in_first_layer": true});
    let normed = || {
        sglang_eagle()
            .set("bias", true)
            .set("eagle_config", first_norm.clone())
            .with_shapes("layers.0.", &[("input_layernorm.weight", &[WIDTH])])
    };
    let mut identity = eagle3().tensors["d2t"].clone();
    (identity.shape, identity.values) = (vec![VOCAB], vec![0.0; VOCAB]);
    let moe = || {
        standalone()
            .of_class("Qwen3MoeForCausalLM")
            .set("model_type", "qwen3_moe")
    };
    let tapless = || eagle3().without("fc.weight");
    let mistral_speculator = || {
        let mut head = speculators();
        head.config["transformer_layer_config"]["model_type"] = json!("mistral");
        head
    };
    let residual = || eagle3().set("norm_before_residual", true);

    let cases: Vec<(Model, &[(&str, &str)])> = vec![
        (
            sglang_eagle(),
            &[
                ("sglang@1.0.1", ""),
                ("vllm@0.36.0", "packaging not-honoured"),
            ],
        ),
        (
            eagle(),
            &[
                ("sglang@1.0.1", "packaging"),
                ("vllm@0.24.0", "packaging"),
                ("vllm@0.25.1", "not-honoured"),
            ],
        ),
        (unbiased(), &[("vllm@0.36.0", "")]),
        (
            unbiased().of_class("LlamaForCausalLMEagle"),
            &[("sglang@1.0.1", "not-honoured")],
        ),
        (
            unbiased()
                .of_class("Qwen2ForCausalLM")
                .set("model_type", "qwen2"),
            &[("vllm@0.36.0", "packaging")],
        ),
        (prefixed(sglang_eagle()), &[("sglang@1.0.1", "packaging")]),
        (normed(), &[("sglang@1.0.1", "ignored")]),
        (
            sglang_eagle().set("tie_word_embeddings", true),
            &[("sglang@1.0.1", "packaging")],
        ),
        (
            prefixed(eagle3()),
            &[("sglang@1.0.1", ""), ("vllm@0.36.0", "packaging")],
        ),
        (
            modelopt(),
            &[
                ("sglang@0.5.11", "packaging"),
                ("sglang@0.5.12", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            two_layers(),
            &[
                ("sglang@0.5.11", "packaging"),
                ("sglang@0.5.12", "ignored"),
                ("sglang@1.0.1", "ignored"),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            two_layers().with_shapes("layers.1.", &[("hidden_norm.weight", &[WIDTH])]),
            &[("sglang@1.0.1", "ambiguous"), ("vllm@0.36.0", "ambiguous")],
        ),
        (
            nested_taps(&[3])
                .set(TAPS, [4])
                .with_shapes("", &[("fc.weight", &[WIDTH, WIDTH])]),
            &[("sglang@1.0.1", "ignored"), ("vllm@0.36.0", "")],
        ),
        (
            tapless().set("eagle_config", json!({"use_aux_hidden_state": false})),
            &[
                ("sglang@0.5.7", "taps"),
                ("sglang@0.5.8", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            tapless().set("use_aux_hidden_state", false),
            &[("sglang@1.0.1", "taps"), ("vllm@0.36.0", "taps")],
        ),
        (
            mistral_speculator(),
            &[("vllm@0.23.0", ""), ("vllm@0.24.0", "packaging")],
        ),
        (
            eagle3().set("num_hidden_layers", 8),
            &[("sglang@1.0.1", "packaging"), ("vllm@0.36.0", "packaging")],
        ),
        (
            eagle_3_1(),
            &[
                ("sglang@0.5.11", "ignored"),
                ("sglang@0.5.12", ""),
                ("vllm@0.21.0", "ignored"),
                ("vllm@0.22.1", ""),
            ],
        ),
        (
            residual(),
            &[("sglang@1.0.1", "ignored"), ("vllm@0.36.0", "")],
        ),
        (
            qwen3_head(),
            &[
                ("sglang@1.0.1", "packaging ignored"),
                ("vllm@0.23.0", "packaging"),
                ("vllm@0.24.0", ""),
            ],
        ),
        (
            qwen3_head().of_class("LlamaForCausalLMEagle3"),
            &[("vllm@0.36.0", "packaging")],
        ),
        (
            eagle3().of_class("Eagle3LlamaForCausalLM"),
            &[("sglang@1.0.1", "packaging"), ("vllm@0.36.0", "")],
        ),
        (
            speculators(),
            &[
                ("sglang@1.0.1", "packaging"),
                ("vllm@0.19.1", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            speculators().unset("norm_before_residual"),
            &[("vllm@0.36.0", "ambiguous")],
        ),
        (
            latent_head(),
            &[
                ("sglang@0.5.11", "packaging"),
                ("sglang@0.5.12", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            full_vocabulary().unset("draft_vocab_size"),
            &[
                ("sglang@1.0.1", "packaging wrong-side"),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            full_vocabulary().set("draft_vocab_size", json!(null)),
            &[("sglang@1.0.1", "wrong-side")],
        ),
        (
            full_vocabulary().set("tie_word_embeddings", true),
            &[("sglang@1.0.1", "wrong-side"), ("vllm@0.36.0", "")],
        ),
        (
            full_vocabulary()
                .set("tie_word_embeddings", true)
                .without("lm_head.weight"),
            &[(SGLANG, ""), (VLLM, "ambiguous")],
        ),
        (
            full_vocabulary().with_tensor("d2t", identity),
            &[("vllm@0.29.0", ""), ("vllm@0.30.0", "packaging")],
        ),
        (
            eagle3().set("target_hidden_size", json!(null)),
            &[("sglang@1.0.1", "packaging"), ("vllm@0.36.0", "packaging")],
        ),
        (
            eagle3().set("eagle_config", json!(null)),
            &[("sglang@0.5.13", "packaging"), ("sglang@0.5.15", "")],
        ),
        (
            eagle3().set(TAPS, [1, 3, 6]),
            &[("sglang@1.0.1", "taps"), ("vllm@0.36.0", "")],
        ),
        (
            nested_taps(&[0, 2, 5]),
            &[
                ("sglang@0.5.10", "not-honoured"),
                ("sglang@1.0.1", ""),
                ("vllm@0.19.1", "taps"),
                ("vllm@0.36.0", "taps"),
            ],
        ),
        (
            nested_taps(&[1, 3, 4]),
            &[
                ("vllm@0.22.1", "taps"),
                ("vllm@0.23.0", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            eagle3().set(TAPS, [2, 4, 8]),
            &[("sglang@1.0.1", "taps"), ("vllm@0.36.0", "")],
        ),
        (
            four_taps().set(TAPS, [1, 2, 4, 6]),
            &[("vllm@0.36.0", "taps")],
        ),
        (
            four_taps().set("eagle_config", json!({ TAPS: [0, 1, 3, 5] })),
            &[("sglang@0.5.11", "taps"), ("sglang@0.5.12", "")],
        ),
        (
            standalone(),
            &[
                ("sglang@0.4.10", "method"),
                ("sglang@0.5.6", ""),
                ("vllm@0.36.0", ""),
            ],
        ),
        (
            moe(),
            &[("sglang@0.5.12", ""), ("sglang@0.5.13", "packaging")],
        ),
        (
            standalone().set("max_position_embeddings", 128),
            &[("vllm@0.36.0", "short-context")],
        ),
    ];
    for (draft, releases) in cases {
        let project = Project::with_draft(&draft);
        for (engine, expected) in releases {
            assert_codes(
                &project.json(&format!("check {CHAIN} --engine {engine}")),
                expected,
            );
        }
    }
}

#[test]
fn dflash_on_releases() {
    let check = |draft: Model, flags: &str| {
        Project::with_draft(&draft).json(&format!("check --engine {flags}"))
    };
    for (flags, expected) in [
        ("sglang@0.5.10", "method"),
        ("sglang@0.5.12", "rope"),
        ("sglang@0.5.13", ""),
        ("sglang@0.5.13 --steps 3", "not-honoured"),
        ("sglang@1.0.1 --steps 3", "tree"),
        ("vllm@0.19.1", "method"),
        ("vllm@0.36.0", ""),
    ] {
        assert_codes(&check(dflash(), flags), expected);
    }
    let unmasked = || dflash().set("dflash_config", json!({"target_layer_ids": [1, 5]}));
    check(unmasked(), "sglang@1.0.1").fails_with("engine::packaging", &["untrained"]);
    check(unmasked(), "vllm@0.36.0").fails_with("engine::packaging", &["mask_token_id"]);
}

#[test]
fn targets_on_releases() {
    let check = |target: &Model, draft: &Model, engine: &str| {
        Project::with_pair(target, draft).json(&format!("check --engine {engine}"))
    };
    let mixtral = deepseek()
        .of_class("MixtralForCausalLM")
        .set("model_type", "mixtral");
    for engine in ["sglang@1.0.1", "vllm@0.19.1", "vllm@0.36.0"] {
        assert_codes(&check(&mixtral, &eagle3(), engine), "target");
    }
    assert_codes(
        &check(
            &target().of_class("NewForCausalLM"),
            &eagle3(),
            "sglang@1.0.1",
        ),
        "not-audited",
    );

    // The same files, and every tap moves by one.
    for (release, taps) in [("0.5.12", [3, 5, 6]), ("0.5.13", [2, 4, 5])] {
        let run = check(
            &deepseek(),
            &nested_taps(&[2, 4, 5]),
            &format!("sglang@{release}"),
        );
        assert_codes(&run, "ambiguous");
        assert_eq!(run.pair()["effective"]["taps"], json!(taps));
    }
    assert_codes(
        &check(&deepseek(), &nested_taps(&[1, 3, 4]), "sglang@0.5.13"),
        "",
    );
    for engine in ["sglang@1.0.1 --method EAGLE", "sglang@0.4.10"] {
        check(&deepseek(), &exported_mtp(), engine)
            .finds(&[])
            .exits(0);
    }
    assert_codes(
        &check(&deepseek(), &exported_mtp(), "vllm@0.36.0"),
        "packaging",
    );
    assert_codes(
        &check(&deepseek(), &nested_taps(&[2, 4, 5]), "vllm@0.36.0"),
        "ambiguous",
    );
}

#[test]
fn effective_settings_follow_the_release_and_are_recorded() {
    let project = Project::with_draft(&eagle3());
    let effective = |engine: &str| {
        project.json(&format!("check --engine {engine}")).pair()["effective"].clone()
    };
    let tree = |effective: &Value| {
        ["steps", "topk", "draft_tokens"].map(|key| effective["tree"][key].clone())
    };
    let old = effective("sglang@0.5.10");
    let new = effective("sglang@1.0.1");
    assert_eq!(
        (&old["worker"], &new["worker"], &new["release"]),
        (&json!("V1"), &json!("V2"), &json!("1.0.1"))
    );
    assert_eq!(tree(&new), [5, 4, 8]);
    assert_eq!(tree(&effective("vllm@0.36.0")), [3, 1, 4]);
    assert_eq!(
        (&new["context_length"], &new["embedding"], &new["head"]),
        (&json!(512), &json!("target"), &json!("draft"))
    );

    project.add_to_pair_file("[engine]\nname = 'sglang'\nargs = ['--dtype', 'half']");
    let record = project.json("lock").exits(0).pair()["record"].clone();
    assert_eq!(
        record["effective"]["dtype"],
        json!({"target": "float16", "draft": "float16"})
    );
    assert_eq!(
        record["trial"]["modes"][0]["rate_by_depth"]
            .as_array()
            .unwrap()
            .len(),
        5,
        "the engine's tree was run"
    );
}

#[test]
fn a_release_that_we_do_not_know_is_said_to_be_so() {
    let project = Project::with_draft(&eagle3());
    project
        .json("check --engine vllm@0.40.0")
        .finds(&["engine::newer-release"])
        .exits(3)
        .says("0.36.0");
    for engine in ["vllm@0.9.0", "sglang@nightly"] {
        project
            .json(&format!("check --engine {engine}"))
            .finds(&["engine::not-audited"])
            .exits(3);
    }
}
