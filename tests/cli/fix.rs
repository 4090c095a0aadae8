//! `fix` makes each mechanical fix in a copy, which then runs as the sound draft does.

mod files;
mod layouts;
mod output;
mod settings;

use std::collections::BTreeMap;

use safetensors::SafeTensors;
use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::tiny::eagle3;
use crate::support::{Project, Run, column};

/// Fixes the pair `p` into the folder `out`.
fn fix(project: &Project, flags: &str) -> Run {
    project.json_without_writing(&format!("fix p --output out --max-new-tokens 16 {flags}"))
}

/// The `action` of each fix that was made.
fn actions(run: &Run) -> Vec<Value> {
    let fixes = column(&run.pair()["applied"], "fixes");
    fixes.iter().flat_map(|all| column(all, "action")).collect()
}

fn config(project: &Project, folder: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{folder}/draft/config.json"))).unwrap()
}

/// The tokens, and how many were accepted at each step.
fn generation(project: &Project, pair: &str) -> [Vec<Value>; 2] {
    let run = project
        .json(&format!(
            "generate {pair} --prompt a --prompt hello --max-new-tokens 24"
        ))
        .exits(0);
    ["output_ids", "accepted"].map(|field| run.results(field))
}

#[track_caller]
pub fn assert_has_the_weights_of(project: &Project, folder: &str, sound: &Model) {
    let tensors = |files: BTreeMap<String, Vec<u8>>| {
        let shards = files
            .iter()
            .filter(|(name, _)| name.ends_with(".safetensors"));
        let all = shards.flat_map(|(_, bytes)| SafeTensors::deserialize(bytes).unwrap().tensors());
        BTreeMap::from_iter(all.map(|(name, view)| {
            (
                name,
                (view.dtype(), view.shape().to_vec(), view.data().to_vec()),
            )
        }))
    };
    let written = tensors(project.contents(&format!("{folder}/draft")));
    let expected = tensors(sound.files());
    assert_eq!(
        Vec::from_iter(written.keys()),
        Vec::from_iter(expected.keys())
    );
    for (name, tensor) in expected {
        assert!(written[&name] == tensor, "{name} differs");
    }
}

#[test]
fn a_finding_carries_its_fix_in_a_report_and_not_in_a_record() {
    let project = Project::with_draft(&eagle3().set("num_hidden_layers", 8));
    let run = project.json("lock --static").exits(0);
    assert_eq!(
        run.report["findings"][0]["fixes"],
        json!([{"action": "set-config-key", "side": "draft", "key": "num_hidden_layers", "value": 1}])
    );
    let recorded = &project.record(1)["findings"][0];
    assert_eq!(recorded["code"], "tensors::layer-count");
    assert!(recorded.get("fixes").is_none());
}

#[test]
fn a_guess_is_no_fix() {
    for draft in [
        // Either table may be the wrong one.
        eagle3().changing("t2d", |t2d| t2d.swap(52, 130)),
        // More heads, or larger ones.
        eagle3().set("head_dim", 8),
        eagle3().without("d2t").without("t2d"),
        eagle3().set("eagle_aux_hidden_state_layer_ids", [2, 4, 4]),
    ] {
        let project = Project::with_draft(&draft);
        let run = fix(&project, "").exits(1);
        assert!(
            column(&run.report["findings"], "fixes")
                .iter()
                .all(Value::is_null)
        );
        assert!(actions(&run).is_empty() && !project.path("out").exists());
    }
}

#[test]
fn one_fix_uncovers_the_next_and_the_new_pair_can_be_locked() {
    let draft = eagle3()
        .with_absolute_d2t()
        .of_class("LlamaForCausalLM")
        .renaming(|name| format!("module.{name}"));
    let project = Project::with_draft(&draft);
    let before = project.contents("draft");
    let run = fix(&project, "--engine sglang@1.0.1").finds(&[]).exits(0);
    assert_eq!(
        actions(&run),
        ["rename-tensors", "rewrite-token-map", "set-config-key"]
    );
    assert_eq!(run.pair()["written"], "out/pair.toml");
    assert!(project.contents("draft") == before);
    assert_has_the_weights_of(&project, "out", &eagle3());
    assert_eq!(config(&project, "out"), eagle3().config);

    for command in ["check", "lock", "verify"] {
        let mut from_there = project.command(&format!("{command} . --format json"));
        Run::of(from_there.current_dir(project.path("out")))
            .finds(&[])
            .exits(0);
    }
}

#[test]
fn what_has_no_fix_decides_the_exit_code() {
    let project = Project::with_draft(&eagle3().with_absolute_d2t().with_shuffled_head());
    project
        .run("fix --output out --max-new-tokens 16")
        .exits(1)
        .says("behaviour::like-control")
        .says("fixed       vocab::d2t-absolute: turn the absolute ids in d2t into offsets")
        .says("fail: out");
    project.run("check out").exits(0);

    let project = Project::with_draft(&eagle3().with_absolute_d2t().without("README.md"));
    fix(&project, "").finds(&["provenance::missing"]).exits(3);
    assert!(!project.read("out/draft/README.md").contains("acme"));
}

#[test]
fn a_sound_draft_is_copied_as_it_is_and_an_accepted_finding_is_left_alone() {
    let project = Project::with_draft(&eagle3().set("num_hidden_layers", 8));
    project.add_to_pair_file("[[allow]]\ncode = 'tensors::layer-count'\nreason = 'known'");
    assert!(actions(&fix(&project, "").exits(0)).is_empty());
    assert_eq!(config(&project, "out")["num_hidden_layers"], 8);
    let weights = |folder| {
        Vec::from_iter(
            project
                .contents(&format!("{folder}/model.safetensors"))
                .into_values(),
        )
    };
    assert!(weights("out/draft") == weights("draft"));
}
