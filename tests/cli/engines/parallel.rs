//! P-EAGLE heads and PARD models, which draft a chain in one pass.

use serde_json::json;

use super::{SGLANG, VLLM, args, assert_codes, check_with};
use crate::support::Project;
use crate::support::dialects::speculators;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, VOCAB, WIDTH, eagle3, standalone, target};

const LAST: &str = "vllm@0.33.0";

fn on() -> String {
    args("-sc.parallel_drafting true")
}

/// As its authors publish it.
fn plain() -> Model {
    let head = eagle3().set("ptd_token_id", 300);
    head.with_shapes("", &[("mask_hidden", &[1, 3 * WIDTH])])
}

fn speculator() -> Model {
    speculators()
        .set("speculators_model_type", "peagle")
        .of_class("PEagleDraftModel")
        .set("mask_token_id", 300)
        .unset("norm_before_residual")
        .with_shapes("", &[("mask_hidden", &[1, 1, 3 * WIDTH])])
}

#[test]
fn a_parallel_head_needs_its_mask_and_is_not_run() {
    for (head, key) in [(plain(), "ptd_token_id"), (speculator(), "mask_token_id")] {
        let check = |head: Model| Project::with_draft(&head).json("check");
        let run = check(head.clone()).finds(&[]).exits(0);
        assert_eq!(run.pair()["method"], "EAGLE3");
        check(head.clone().without("mask_hidden")).fails_with("tensors::missing", &["mask_hidden"]);
        check(
            head.clone()
                .with_shapes("", &[("mask_hidden", &[1, WIDTH])]),
        )
        .fails_with("tensors::shape", &["mask_hidden"]);
        check(head.clone().set(key, VOCAB)).fails_with("interface::mask-token", &[key]);
        let run = Project::with_draft(&head).json("test");
        run.finds(&["behaviour::cannot-run"]).exits(3);
    }
}

#[test]
fn parallel_drafting_by_draft_and_release() {
    let by_id = || plain().unset("ptd_token_id").set("mask_token_id", 300);
    let pard = || standalone().set("pard_token", 300);
    let normed = speculator().set("norm_output", true);
    let on_v2 = format!("{}\nenv.VLLM_USE_V2_MODEL_RUNNER = '1'", on());
    for (draft, engine, settings, expected) in [
        (plain(), "vllm@0.19.1", on(), ""),
        (plain(), LAST, on(), ""),
        (plain(), LAST, String::new(), "ignored"),
        (plain(), LAST, on_v2, "flags"),
        (plain(), "vllm@0.34.0", on(), "flags"),
        (plain(), VLLM, String::new(), "ignored"),
        (plain(), SGLANG, String::new(), "ignored"),
        (by_id(), "vllm@0.27.0", on(), "packaging"),
        (by_id(), "vllm@0.28.0", on(), ""),
        (speculator(), "vllm@0.21.0", on(), "packaging"),
        (speculator(), "vllm@0.22.0", on(), ""),
        (speculator(), LAST, on(), ""),
        (speculator(), "vllm@0.34.0", on(), "packaging flags"),
        (speculator().unset("mask_token_id"), LAST, on(), "packaging"),
        (normed, LAST, on(), "ignored"),
        (eagle3().set("mask_token_id", 300), LAST, on(), "flags"),
        (standalone(), LAST, on(), "flags"),
        (pard(), LAST, on(), ""),
        (pard(), "vllm@0.34.0", on(), "flags"),
        (pard(), VLLM, String::new(), ""),
    ] {
        let run = check_with(&Project::with_draft(&draft), engine, &settings);
        assert_codes(&run, expected);
    }
    let one_step =
        Project::with_draft(&plain()).json(&format!("check --engine {VLLM} --steps 1 --topk 1"));
    assert_codes(&one_step, "");
}

#[test]
fn a_served_speculator_keeps_its_parallel_drafting_as_a_pair() {
    let project = Project::empty();
    project.hub.publish(TARGET, &target());
    project.hub.publish("acme/speculator", &speculator());
    let line = "vllm serve acme/speculator";
    let run = project
        .launch(&format!("check --engine {LAST}"), line)
        .exits(0);
    assert_eq!(run.pair()["effective"]["worker"], json!("V1"));
    project
        .launch(&format!("init p --engine {LAST}"), line)
        .exits(0);
    project.run("lock --static").exits(0);
    project
        .run("export p --as vllm")
        .exits(0)
        .says(r#""parallel_drafting":true"#);
}

#[test]
fn turning_it_on_keeps_the_other_keys_of_the_speculative_config() {
    let project = Project::empty();
    project.hub.publish(TARGET, &target());
    project.hub.publish("acme/speculator", &speculator());
    let line = r#"vllm serve acme/speculator -sc '{"rejection_sample_method":"synthetic"}'"#;
    assert_codes(
        &project.launch(&format!("check --engine {LAST}"), line),
        "simulated",
    );

    let project = Project::with_draft(&plain());
    let other = args(r#"-sc {"enforce_eager":true}"#);
    project.add_to_pair_file(&format!(
        "[engine]\nname = 'vllm'\nversion = '0.33.0'\n{other}"
    ));
    project.run("fix --output fixed").exits(3);
    let fixed = project.read("fixed/pair.toml");
    assert!(
        fixed.contains(r#"{"enforce_eager":true,"parallel_drafting":true}"#),
        "{fixed}"
    );
}
