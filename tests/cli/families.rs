//! The seeded models of every family, from the command line. Their logits are tested in the runtime.

use serde_json::{Value, json};

use crate::support::{Project, column};

fn project() -> (Project, Value) {
    let project = Project::empty();
    project.copy("fixtures/families", ".");
    let cases: Value = serde_json::from_str(&project.read("cases.json")).unwrap();
    for target in cases["targets"].as_array().unwrap() {
        let folder = format!("targets/{}", target.as_str().unwrap());
        project.write(
            &format!("{folder}/tokenizer.json"),
            project.read("tokenizer.json"),
        );
    }
    (project, cases)
}

#[test]
fn every_family_and_draft_layout_is_audited_and_run_beside_its_controls() {
    let (project, cases) = project();
    let mut pairs = Vec::new();
    for target in cases["targets"].as_array().unwrap() {
        let folder = format!("targets/{}", target.as_str().unwrap());
        pairs.push(format!(
            "--target {folder} --draft {folder} --method STANDALONE"
        ));
    }
    for case in cases["drafts"].as_array().unwrap() {
        let [name, target] = ["name", "target"].map(|key| case[key].as_str().unwrap());
        let draft =
            Some(format!("--draft drafts/{name}")).filter(|_| case["inside_target"] == false);
        pairs.push(format!(
            "--target targets/{target} {}",
            draft.unwrap_or_default()
        ));
    }
    for pair in pairs {
        let run = project.json(&format!("test {pair} --max-new-tokens 12"));
        let trial = &run.pair()["trial"];
        assert!(trial.is_object(), "{pair}: {}", run.stdout);
        assert_eq!(
            column(&run.mode()["prompts"], "equals_plain"),
            vec![json!(true); 16],
            "{pair}"
        );
        let rejected = column(&trial["artifact_controls"], "rejected");
        assert!(
            rejected.len() >= 3 && !rejected.contains(&json!(false)),
            "{pair}: {}",
            trial["artifact_controls"]
        );
        // The heads are random. A model that drafts for itself is always right, though it may loop.
        let is_a_head = !pair.contains("STANDALONE");
        assert_eq!(run.exit == Some(1), is_a_head, "{pair}: {}", run.stdout);
    }
}

#[test]
fn a_mixture_of_experts_is_checked_tensor_by_tensor() {
    let (project, _) = project();
    project.edit(
        "targets/qwen3-moe/config.json",
        "\"moe_intermediate_size\": ",
        "\"moe_intermediate_size\": 1",
    );
    let run = project.json("check --target targets/qwen3-moe --draft targets/qwen3");
    run.fails_with("tensors::shape", &["moe_intermediate_size"]);
}
