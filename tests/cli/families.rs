//! The tiny models of every family, from the command line. Their logits are tested in the runtime.

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::seeded::{Cases, DraftCase};
use crate::support::{Project, column};

impl DraftCase {
    fn flags(&self) -> String {
        let target = format!("--target targets/{}", self.target);
        if self.inside_target {
            return target;
        }
        format!("{target} --draft drafts/{}", self.name)
    }
}

fn as_its_own_draft(target: &str) -> String {
    format!("--target targets/{target} --draft targets/{target} --method STANDALONE")
}

fn project() -> (Project, Cases) {
    let project = Project::empty();
    project.copy("fixtures/families", ".");
    let cases = Cases::read();
    for target in cases
        .targets
        .iter()
        .chain(cases.drafts.iter().map(|case| &case.target))
    {
        let tokenizer = project.read("tokenizer.json");
        project.write(&format!("targets/{target}/tokenizer.json"), tokenizer);
    }
    (project, cases)
}

#[test]
fn every_family_and_draft_layout_is_audited_and_run_beside_its_controls() {
    let (project, cases) = project();
    let targets = cases.targets.iter().map(|name| as_its_own_draft(name));
    // A case for one engine's wiring has the same files as another.
    let drafts = cases.drafts.iter().filter(|case| case.engine.is_none());
    for pair in targets.chain(drafts.map(DraftCase::flags)) {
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
        // The heads are random, and a model that drafts for itself is always right. Either may loop.
        let is_dead = !pair.contains("STANDALONE") && run.mode()["acceptance_length"].is_object();
        assert_eq!(run.exit == Some(1), is_dead, "{pair}: {}", run.stdout);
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

#[test]
fn a_hybrid_whose_config_asks_for_what_we_do_not_run_is_unproven() {
    let (project, _) = project();
    let path = "targets/qwen3.5-moe/config.json";
    let sound: Value = serde_json::from_str(&project.read(path)).unwrap();
    for (key, value, named) in [
        ("output_gate_type", json!("sigmoid"), "sigmoid"),
        ("linear_allow_neg_eigval", json!(true), "neg_eigval"),
        ("norm_topk_prob", json!(false), "norm_topk_prob"),
        ("mtp_num_hidden_layers", json!(2), "2 MTP layers"),
    ] {
        let mut config = sound.clone();
        config["text_config"][key] = value;
        project.write(path, config.to_string());
        let run = project.json("test --target targets/qwen3.5-moe");
        run.says("behaviour::cannot-run").says(named).exits(3);
    }
}

#[test]
fn a_mixture_whose_config_asks_for_what_we_do_not_run_is_unproven() {
    for (target, key, value) in [
        ("gpt-oss", "hidden_act_alpha", json!(1.0)),
        ("gpt-oss", "num_local_experts", json!(0)),
        ("minimax-m2", "scoring_func", json!("softmax")),
        ("minimax-m2", "shared_intermediate_size", json!(8)),
        ("nemotron-h", "hybrid_override_pattern", json!("M-M*X")),
        ("nemotron-h", "mlp_hidden_act", json!("silu")),
        ("nemotron-h", "n_groups", json!(3)),
        ("nemotron-h", "sliding_window", json!(8)),
    ] {
        let project = Project::empty();
        let folder = format!("targets/{target}");
        project.copy(&format!("fixtures/families/{folder}"), &folder);
        let tokenizer = format!("{folder}/tokenizer.json");
        project.copy("fixtures/families/tokenizer.json", &tokenizer);
        let path = format!("{folder}/config.json");
        // As text, since Nemotron-H's has an `Infinity`. The last of two equal keys counts.
        project.edit(&path, "\n}", &format!(", \"{key}\": {value}}}"));
        let run = project.json(&format!("test {}", as_its_own_draft(target)));
        run.says("behaviour::cannot-run").says(key).exits(3);
    }
}

#[test]
fn a_hybrid_that_lacks_a_tensor_or_contradicts_its_config_fails_a_test() {
    let sound = || Model::fixture("families/trained/qwen3.5");
    let test = |model: Model| {
        let project = Project::empty();
        project.save("target", &model);
        project.json("test --target target")
    };
    let a_log = "model.language_model.layers.0.linear_attn.A_log";
    test(sound().without(a_log))
        .says("tensors::missing")
        .says(a_log)
        .exits(1);
    test(sound().with_shapes("", &[(a_log, &[3])]))
        .says("tensors::shape")
        .exits(1);
    // Under another name it may be a layout that we do not know.
    let renamed = sound().renaming(|name| name.replace("A_log", "A"));
    test(renamed).says("behaviour::cannot-run").exits(3);
}
