//! The fixes of flags, and the pair file that is written.

use serde_json::{Value, json};

use super::{actions, fix};
use crate::support::dialects::speculators;
use crate::support::tiny::{TARGET, eagle3};
use crate::support::{Project, Run};

fn pair_file(project: &Project) -> Value {
    toml::from_str(&project.read("out/pair.toml")).unwrap()
}

fn fix_line(project: &Project, engine: &str, line: &str) -> Run {
    project.launch(
        &format!("fix --output out --max-new-tokens 16 --engine {engine}"),
        line,
    )
}

#[test]
fn an_sglang_line_gets_its_method_tree_flags_and_variables() {
    let draft = eagle3()
        .set("torch_dtype", "float16")
        .set("max_position_embeddings", 256);
    let project = Project::with_draft(&draft);
    let line = format!(
        "SGLANG_SIMULATE_ACC_LEN=3 sglang serve --model {TARGET} --speculative-algorithm EAGLE \
         --speculative-draft-model-path draft --speculative-num-steps 2 --disable-cuda-graph \
         --speculative-accept-threshold-acc=0.5 --tp 2"
    );
    fix_line(&project, "sglang@1.0.1", &line)
        .finds(&["engine::short-context"])
        .exits(0);
    let file = pair_file(&project);
    assert_eq!(file["method"], "EAGLE3");
    assert_eq!(
        file["tree"],
        json!({"steps": 2, "topk": 1, "draft_tokens": 3})
    );
    assert_eq!(file["target"]["revision"].as_str().unwrap().len(), 40);
    assert_eq!(
        file["engine"]["env"],
        json!({"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN": "1"})
    );
    let args =
        "--tp-size 2 --dtype bfloat16 --disable-decode-cuda-graph --disable-prefill-cuda-graph";
    assert_eq!(
        file["engine"]["args"],
        json!(Vec::from_iter(args.split(' ')))
    );
}

#[test]
fn a_vllm_line_loses_only_the_keys_that_are_at_fault() {
    let project = Project::with_draft(&eagle3());
    let keys = json!({"model": "draft", "num_speculative_tokens": 2, "enforce_eager": true,
        "rejection_sample_method": "synthetic", "draft_load_config": {"load_format": "dummy"}});
    fix_line(
        &project,
        "vllm@0.35.0",
        &format!("vllm serve {TARGET} -sc '{keys}'"),
    )
    .finds(&[])
    .exits(0);
    let file = pair_file(&project);
    assert_eq!(file["method"], "EAGLE3");
    assert_eq!(
        file["engine"]["args"],
        json!(["--speculative-config", r#"{"enforce_eager":true}"#])
    );
}

#[test]
fn a_served_speculator_keeps_its_own_tree() {
    let project = Project::with_draft(&speculators().set("num_hidden_layers", 1));
    fix_line(&project, "vllm@0.35.0", "vllm serve draft").exits(0);
    let file = pair_file(&project);
    assert_eq!(
        (&file["target"]["repo"], &file["tree"]["steps"]),
        (&json!(TARGET), &json!(2))
    );
}

#[test]
fn paths_lead_from_the_new_folder_and_secrets_stay_behind() {
    let project = Project::with_draft(&eagle3().with_absolute_d2t());
    project.write("pairs/p/few.txt", "a\nb\nc\nd\ne\nf\ng\nh\n");
    project.write("pairs/p/tools.py", "");
    project.write("k8s/chat.yaml", "");
    project.add_to_pair_file("[[deployment]]\nfile = '../../k8s/chat.yaml'\n[mounts]\n'/head' = '../../draft'\n'/chat' = 'acme/tiny'");
    project.add_to_pair_file(
        "[test]\nprompts = 'few.txt'\n[engine]\nname = 'vllm'\nversion = '0.35.0'\n\
         args = ['--api-key', 'hunter2hunter2', '--tool-parser-plugin', 'tools.py']",
    );
    let run = fix(&project, "").finds(&["engine::left-out"]).exits(0);
    assert!(!run.stdout.contains("hunter2"));
    let file = pair_file(&project);
    assert_eq!(file["deployment"], json!([{"file": "../k8s/chat.yaml"}]));
    assert_eq!(
        file["mounts"],
        json!({"/head": "../draft", "/chat": TARGET})
    );
    assert_eq!(file["test"]["prompts"], "../pairs/p/few.txt");
    assert_eq!(
        file["engine"]["args"],
        json!(["--tool-parser-plugin", "../pairs/p/tools.py"])
    );
    project.json("lock out --static").finds(&[]).exits(0);
}

#[test]
fn another_release_is_named_and_not_taken() {
    let project = Project::with_draft(&eagle3().set("norm_output", true));
    let run = fix(&project, "--engine sglang@0.5.6")
        .exits(1)
        .says("it needs another release");
    assert_eq!(
        run.report["findings"][0]["fixes"],
        json!([{"action": "set-release", "release": "0.5.12"}])
    );
    assert!(actions(&run).is_empty() && !project.path("out").exists());
}

#[test]
fn a_line_with_open_values_gets_no_pair_file() {
    let project = Project::with_draft(&eagle3().with_absolute_d2t());
    let line = format!(
        "sglang serve --model {TARGET} --speculative-algorithm EAGLE3 --speculative-draft-model-path draft $@"
    );
    fix_line(&project, "sglang@1.0.1", &line)
        .exits(1)
        .says("engine::unresolved");
    assert!(!project.path("out").exists());
}
