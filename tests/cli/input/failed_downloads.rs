//! What a download leaves in place of a file is called what it is.

use crate::support::Project;
use crate::support::model::Model;
use crate::support::tiny::{eagle3, standalone, target};

const UNFINISHED: &str = "did not finish";
const IMPOSTORS: [(&str, &str); 5] = [
    (
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
        "Git LFS pointer",
    ),
    ("\n<!DOCTYPE html>\n<title>Sign in</title>", "web page"),
    ("Entry not found", "error reply"),
    ("Access to model acme/tiny is restricted.", "error reply"),
    (r#"{"error":"Invalid credentials"}"#, "error reply"),
];

#[test]
fn a_pointer_a_page_and_an_error_are_named_in_any_file_of_a_model() {
    for file in [
        "config.json",
        "model.safetensors",
        "model.safetensors.index.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "chat_template.jinja",
    ] {
        let project = Project::with_draft(&standalone());
        for (text, cause) in IMPOSTORS {
            project.write(&format!("draft/{file}"), text);
            project
                .json("check")
                .fails_with("checkpoint::damaged", &[file, cause]);
        }
    }
}

#[test]
fn they_are_named_in_place_of_the_users_own_files() {
    let project = Project::with_draft(&eagle3());
    for (text, cause) in &IMPOSTORS[..2] {
        project.write("x", text);
        for command in ["check x", "test --prompts x", "restore --from x"] {
            project.run(command).exits(2).says(cause);
        }
    }
}

#[test]
fn a_file_that_is_half_there_is_called_an_unfinished_download() {
    let project = Project::with_draft(&standalone());
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let whole = &standalone().files()[file];
        let path = format!("draft/{file}");
        for bytes in [&whole[..whole.len() / 2], &vec![0; whole.len()]] {
            project.write(&path, bytes);
            project
                .json("check")
                .fails_with("checkpoint::damaged", &[file, UNFINISHED]);
        }
        project.write(&path, whole);
    }
    project.write("draft/model.safetensors.aria2", "");
    project
        .json("check")
        .fails_with("checkpoint::damaged", &[UNFINISHED]);
    project.remove("draft/model.safetensors");
    project.write("draft/model.safetensors.crdownload", "");
    project
        .json("check")
        .fails_with("checkpoint::missing-file", &[UNFINISHED]);

    project.write("p.json", r#"[{"prompt": "Hi"}, {"pro"#);
    project
        .run("test --prompts p.json")
        .exits(2)
        .says(UNFINISHED);
}

#[test]
fn shards_with_no_index_are_counted_by_their_names() {
    let project = Project::with_draft(&eagle3());
    project.save(
        "target",
        &Model {
            shards: 3,
            ..target()
        },
    );
    project.remove("target/model.safetensors.index.json");
    project.remove("target/model-00003-of-00003.safetensors");
    project
        .json("check --target target --draft draft")
        .fails_with("checkpoint::missing-file", &["2 of its 3 shards"]);
}

#[test]
fn a_tokenizer_that_its_library_panics_on_is_one_that_cannot_run() {
    let broken = target().changing_json("tokenizer.json", |file| {
        file["normalizer"] =
            serde_json::json!({"type": "Precompiled", "precompiled_charsmap": null});
    });
    let run = Project::with_pair(&broken, &eagle3()).json("test");
    assert_eq!(run.exits(3).says("cannot be loaded").stderr, "");
}
