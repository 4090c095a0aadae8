//! What may be copied into `artifacts/` and bundles, and what a restore brings back.

use serde_json::json;

use super::{entries, export, machine_with};
use crate::support::tiny::{TARGET, eagle3, retrained, sibling, target};
use crate::support::{PAIR_FILE, Project, Run};
use crate::verify::PROMPTS;
use crate::verify::coverage::on_vllm;

const TOKEN: &str = "hf_madeUp7Qx4Zr9Lw2Vb8Nc5abcdefghijkl";

/// All that would be committed, and a bundle.
fn shared(project: &Project, flags: &str) -> String {
    let files = project
        .contents("pairs")
        .into_values()
        .chain([export(project, flags)]);
    files
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect()
}

#[test]
fn prompts_and_their_labels_are_kept_only_on_request() {
    let project = Project::with_draft(&eagle3());
    let line = |prompt| json!({"id": format!("jo@example.com {prompt}"), "category": prompt, "prompt": prompt});
    let lines: String = PROMPTS
        .lines()
        .map(|prompt| format!("{}\n", line(prompt)))
        .collect();
    project.write("traffic.jsonl", lines);
    project.run("lock --prompts traffic.jsonl").exits(0);
    let text = shared(&project, "");
    assert!(!text.contains("tide") && !text.contains("jo@example.com"));
    project
        .run("verify --rerun")
        .exits(2)
        .says("--keep-prompts");
    project
        .run("verify --rerun --prompts traffic.jsonl")
        .exits(0);

    project
        .run("lock --prompts traffic.jsonl --keep-prompts")
        .exits(0);
    project.remove("traffic.jsonl");
    project.save("draft", &retrained(1));
    project.run("upgrade").exits(0);
    assert!(shared(&project, "").contains("What is a tide?"));
    project.run("verify --rerun").exits(0);
}

#[test]
fn a_download_of_a_gated_model_is_not_copied_unless_the_pair_file_says_so() {
    let card = format!("---\nbase_model: {TARGET}\nextra_gated_prompt: Agree first\n---\n");
    let project = Project::with_draft(&eagle3().with_file("README.md", card));
    project.run("lock --static").exits(0);
    assert!(!shared(&project, "").contains("LlamaForCausalLMEagle3"));
    project
        .run("export --as bundle -o p.tar")
        .says("is gated or private");

    project.add_to_pair_file("copies = true");
    project.run("lock --static").exits(0);
    assert_eq!(
        project.record(2)["draft"]["files"]["config.json"]["saved"],
        true
    );
    assert!(
        entries(&export(&project, ""))
            .iter()
            .any(|(name, _)| name == "draft/model.safetensors")
    );
}

#[test]
fn a_file_with_a_token_is_never_copied() {
    let model = target().set("use_auth_token", TOKEN);
    let project = Project::with_pair(&model, &eagle3());
    project.run("lock --static").exits(0);
    assert!(!shared(&project, "").contains(TOKEN));
    assert_eq!(
        project.record(1)["target"]["files"]["tokenizer.json"]["saved"],
        true
    );
    project.json("verify --static").exits(0);
    project
        .run("export --as bundle --with-target -o all.tar")
        .exits(2)
        .says("target/config.json holds a key");
}

#[test]
fn a_bundle_says_that_it_lacks_the_target() {
    let project = Project::locked("--static");
    project
        .json("export --as bundle -o p.tar")
        .finds(&["record::left-out"])
        .exits(0)
        .says("--with-target");
    project
        .json("export --as bundle -o p.tar --with-target")
        .finds(&[])
        .exits(0);
}

#[test]
fn a_bundle_carries_a_drafts_other_files_and_those_that_flags_name() {
    let project =
        on_vllm("args = ['--chat-template', 'chat.jinja', '--lora-modules', 'sql=loras/sql']");
    for name in [
        "draft/mask_embedding.pt",
        "draft/more/table.dat",
        "chat.jinja",
        "loras/sql/adapter.bin",
    ] {
        project.write(name, name);
    }
    project.run("lock --static").exits(0);
    let machine = machine_with(&export(&project, "--with-target"));
    let restored = machine
        .json("restore --from p.tar --offline")
        .finds(&[])
        .exits(0);
    let launch = restored.pair()["launch"].as_str().unwrap();
    let after = |start: &str| {
        launch
            .split_once(start)
            .unwrap()
            .1
            .split([' ', '\''])
            .next()
            .unwrap()
    };
    assert_eq!(machine.read(after("--chat-template ")), "chat.jinja");
    assert_eq!(
        machine.read(&format!("{}/adapter.bin", after("sql="))),
        "loras/sql/adapter.bin"
    );
    assert_eq!(
        machine.record(1)["draft"]["files"],
        project.record(1)["draft"]["files"]
    );
    machine.json("verify --static --offline").exits(0);
}

#[test]
fn a_restore_brings_back_an_edited_template_and_leaves_the_users_file() {
    let project = on_vllm("args = ['--chat-template', 'chat.jinja']");
    project.write("chat.jinja", "one");
    project.run("lock --static").exits(0);
    project.write("chat.jinja", "two");
    project.run("restore").exits(0);
    assert!(project.read(PAIR_FILE).contains("pairs/p/files-"));
    assert_eq!(project.read("chat.jinja"), "two");
    project.json("verify --static").exits(0);
}

#[test]
fn a_restore_after_the_only_draft_was_overwritten_says_so() {
    let project = Project::locked("--static");
    project.save("draft", &retrained(1));
    let words = ["changed model.safetensors", "put the recorded files back"];
    project
        .json_without_writing("restore")
        .fails_with("record::files-differ", &words);
}

#[test]
fn the_hub_is_asked_about_a_commit_that_a_bundle_restored() {
    let project = Project::locked("--static");
    export(&project, "--with-target");
    project.run("restore --from p.tar").exits(0);
    project.json("verify --static --deny-warnings").exits(0);
    let commit = project.record(1)["target"]["commit"].clone();
    project.hub.falsify(commit.as_str().unwrap(), &sibling());
    project
        .json("verify --static")
        .fails_with("record::files-differ", &["the target"]);
}

#[test]
fn a_gated_repository_is_copied_only_with_the_target_that_was_asked_for() {
    let project = Project::with_draft(&eagle3());
    project.hub.gate(TARGET, TOKEN);
    let run = |arguments| Run::of(project.command(arguments).env("HF_TOKEN", TOKEN)).exits(0);
    let holds_the_tokenizer = |path: &str| {
        let mut files = project.contents(path).into_values();
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains("ByteLevel"))
    };
    run("lock --static");
    run("export --as bundle -o p.tar");
    assert!(!holds_the_tokenizer("pairs") && !holds_the_tokenizer("p.tar"));
    run("restore --from p.tar");
    run("export --as bundle -o p.tar --with-target");
    assert!(holds_the_tokenizer("p.tar"));
}

#[test]
fn data_sets_and_training_scripts_beside_a_draft_are_not_passed_on() {
    let project = Project::with_draft(&eagle3());
    for name in [
        "data/part-0.parquet",
        "chats.csv",
        "sharegpt_v3.json",
        "run.sh",
    ] {
        project.write(&format!("draft/{name}"), "jo@example.com");
    }
    project.write("draft/tokenizer.jsonl", "a table of tokens");
    project.run("lock --static").exits(0);
    let all = shared(&project, "");
    assert!(!all.contains("jo@example.com") && all.contains("a table of tokens"));
}
