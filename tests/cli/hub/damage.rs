//! A cache that is damaged, or cannot be written to.

use std::fs;

use super::*;

const REPO: &str = "hf/hub/models--acme--tiny";

/// The pair, locked, with the target's weights in the cache. Gives the snapshot's folder too.
fn downloaded() -> (Project, String) {
    let project = Project::locked("--static");
    project.run("generate --prompt Hi").exits(0);
    let commit = project.list(&format!("{REPO}/snapshots")).remove(0);
    (project, format!("{REPO}/snapshots/{commit}"))
}

fn flip_a_bit(project: &Project, file: &str, at: fn(usize) -> usize) {
    let mut bytes = fs::read(project.path(file)).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    project.write(file, bytes);
}

#[test]
fn offline_no_command_takes_a_damaged_file_for_the_recorded_one() {
    let (project, snapshot) = downloaded();
    for name in ["model.safetensors", "tokenizer.json"] {
        let file = format!("{snapshot}/{name}");
        flip_a_bit(&project, &file, |size| size / 2);
        for command in ["verify --static", "restore --to 1"] {
            let run = project.json(&format!("{command} --offline")).exits(4);
            run.says(&format!("the cached {name} of acme/tiny is damaged"));
        }
        flip_a_bit(&project, &file, |size| size / 2);
        project.json("verify --static --offline").exits(0);
    }
}

#[test]
fn a_damaged_header_in_the_cache_is_not_the_pairs_fault() {
    let (project, snapshot) = downloaded();
    project.remove(&format!("{REPO}/.draftlock/ranges"));
    flip_a_bit(&project, &format!("{snapshot}/model.safetensors"), |_| 8);
    project.json("check --offline").exits(4).says("is damaged");
    project.json("check").finds(&[]).exits(0);
}

#[test]
fn a_damaged_listing_is_asked_for_again() {
    let project = Project::with_draft(&eagle3());
    project.run("check").exits(0);
    let listings = format!("{REPO}/.draftlock/listings");
    let listing = format!("{listings}/{}", project.list(&listings)[0]);
    let digest = sha256(&target().files()["model.safetensors"]);
    project.edit(&listing, &digest, &sha256("other weights"));
    project.run("lock --static --offline").exits(4);
    project.run("lock --static").exits(0);
    let recorded = &project.record(1)["target"]["files"]["model.safetensors"];
    assert_eq!(recorded["digest"], format!("sha256:{digest}"));

    // As an earlier release left it.
    project.remove(&format!("{listing}.sha256"));
    project.run("verify --static --offline").exits(0);
}

#[test]
fn a_snapshot_folder_is_its_commit_only_while_its_blobs_are_sound() {
    let (project, snapshot) = downloaded();
    let pair = format!("--offline --target {snapshot} --draft draft");
    flip_a_bit(&project, &format!("{snapshot}/model.safetensors"), |size| {
        size - 2
    });
    project
        .json(&format!("test {pair}"))
        .exits(4)
        .says("model.safetensors is damaged");
    flip_a_bit(&project, &format!("{snapshot}/model.safetensors"), |size| {
        size - 2
    });

    project.json(&format!("check {pair}")).exits(0);
    let config = format!("{snapshot}/config.json");
    project.write(&config, project.read(&config) + " ");
    let run = project.json(&format!("check {pair}")).exits(3);
    run.finds(&["provenance::unidentified-target"]);
    project.write(
        PAIR_FILE,
        format!("target.path = '../../{snapshot}'\ndraft.path = '../../draft'"),
    );
    let run = project.json_without_writing("lock --static").exits(4);
    run.says("config.json is damaged or was edited");
}

#[test]
fn what_needs_no_weights_needs_no_cache() {
    let project = Project::with_draft(&eagle3());
    project.write("hf", "a file, below which nothing can be made");
    for command in [
        "lock --static",
        "verify --static",
        "upgrade --static --steps 2",
        "restore",
    ] {
        project.run(command).exits(0);
    }
    project.run("test").exits(4).says("cannot write");
}

#[test]
fn offline_a_file_that_was_added_to_a_snapshot_stops_the_gate() {
    let project = Project::locked("--static");
    let commit = project.list(&format!("{REPO}/snapshots")).remove(0);
    project.write(&format!("{REPO}/snapshots/{commit}/.DS_Store"), "");
    project.run("verify --static --offline").exits(0);
    project.write(
        &format!("{REPO}/snapshots/{commit}/adapter_config.json"),
        "{}",
    );
    let run = project.run("verify --static --offline").exits(4);
    run.says("not of that commit: adapter_config.json");
}
