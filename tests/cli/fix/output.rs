//! What is written, where, and what the copy's card says.

use super::fix;
use crate::support::Project;
use crate::support::hub::sha256;
use crate::support::tiny::{TARGET, eagle3, sibling};

#[test]
fn a_folder_that_holds_files_or_lies_in_the_original_is_refused() {
    let project = Project::with_draft(&eagle3().with_absolute_d2t());
    project.write("full/notes.txt", "mine");
    let mut refused = vec![
        ("full", "already holds files"),
        ("full/notes.txt", "is a file"),
        ("draft", "the draft's own folder"),
        ("full/../draft/new/er", "the draft's own folder"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("draft", project.path("link")).unwrap();
        refused.push(("link/new", "the draft's own folder"));
    }
    let before = project.list("draft");
    for (output, why) in refused {
        project
            .run(&format!("fix --output {output}"))
            .exits(2)
            .says(why);
    }
    assert_eq!(project.list("draft"), before);
    assert_eq!(project.list("full"), ["notes.txt"]);
    project
        .run("fix --output out --server http://127.0.0.1:1")
        .exits(2)
        .says("not yet written");
}

#[test]
fn a_run_that_stops_leaves_nothing_behind() {
    let project = Project::with_draft(&eagle3().with_absolute_d2t());
    // The audit can then be done offline, and the target's weights cannot be had.
    project.run("check").exits(1);
    fix(&project, "--offline").exits(4).says("fixing: ");
    assert!(!project.path("out").exists());

    std::fs::create_dir(project.path("out")).unwrap();
    fix(&project, "--offline").exits(4);
    assert!(project.path("out").is_dir() && project.list("out").is_empty());
    fix(&project, "").exits(0);
    assert_eq!(project.list("out"), ["draft", "pair.toml"]);
}

#[test]
fn a_hub_draft_is_copied_with_its_terms_and_without_its_code() {
    let card = format!("---\nlicense: mit\nbase_model: {TARGET}\n---\n\n# Ours\n");
    let draft = eagle3()
        .with_absolute_d2t()
        .set("auto_map", serde_json::json!({"AutoConfig": "own.Config"}))
        .with_file("README.md", &*card)
        .with_file("LICENSE", "terms")
        .with_file("own.py", "raise")
        .with_file("train.sh", "exit")
        .with_file("training_config.json", "{}");
    let project = Project::with_draft(&eagle3());
    let commit = project.hub.publish("acme/head", &draft);
    let run = project
        .json(&format!(
            "fix --target {TARGET} --draft acme/head --output out --max-new-tokens 16"
        ))
        .finds(&[])
        .exits(0);
    assert_eq!(run.pair()["draft"]["license"], "mit");
    assert_eq!(
        project.list("out/draft"),
        ["LICENSE", "README.md", "config.json", "model.safetensors"]
    );
    assert!(!project.read("out/draft/config.json").contains("auto_map"));
    let written = project.read("out/draft/README.md");
    assert!(written.starts_with(&card), "{written}");
    assert!(written.contains(&format!("`acme/head` at commit `{commit}`")));
    assert!(written.contains("    turn the absolute ids in d2t into offsets\n"));
}

#[test]
fn the_card_of_a_folders_copy_has_digests_and_no_path() {
    let draft = eagle3().with_absolute_d2t();
    let project = Project::with_draft(&draft);
    let folder = project.path("draft").display().to_string();
    project
        .run(&format!(
            "fix --target {TARGET} --draft {folder} --output out --max-new-tokens 16"
        ))
        .exits(0);
    let card = project.read("out/draft/README.md");
    assert!(card.contains(&sha256(&draft.files()["model.safetensors"])));
    assert!(!card.contains(&folder), "{card}");
}

#[test]
fn what_the_catalogue_says_of_the_original_still_holds_for_the_copy() {
    const NAMED: &str = "meta-llama/Llama-3.1-8B-Instruct";
    let project = Project::with_draft(&eagle3());
    let draft = eagle3()
        .with_absolute_d2t()
        .with_file("README.md", "---\nlicense: mit\n---\n");
    project
        .hub
        .publish("yuhuili/EAGLE3-LLaMA3.1-Instruct-8B", &draft);
    project.hub.publish(NAMED, &sibling());
    let fix = |target, output| {
        project.json(&format!("fix --target {target} --draft yuhuili/EAGLE3-LLaMA3.1-Instruct-8B --output {output} --max-new-tokens 16"))
    };
    let run = fix(NAMED, "right").exits(0);
    assert_eq!(run.pair()["draft"]["license"], "mit");
    fix(TARGET, "wrong")
        .finds(&["provenance::other-target"])
        .exits(1);
}
