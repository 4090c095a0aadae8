//! The cache as the Python client writes it, and as it expects to find it.

use serde_json::{Map, Value, json};

use super::*;

const REPO: &str = "hf/hub/models--acme--copied";
const COMMIT: &str = "cccccccccccccccccccccccccccccccccccccccc";
const CHECK: &str = "check --offline --target acme/copied --draft draft";

/// A snapshot of plain files, and the listing of its commit.
fn download(project: &Project, cached: &Model, listed: &Model) {
    project.save(&format!("{REPO}/snapshots/{COMMIT}"), cached);
    project.write(&format!("{REPO}/refs/main"), COMMIT);
    let entry = |(name, bytes): (String, Vec<u8>)| {
        let size = bytes.len();
        let id = "0".repeat(40);
        let file =
            json!({"size": size, "blob_id": id, "lfs_sha256": sha256(bytes), "lfs_size": size});
        (name, file)
    };
    let files: Map<String, Value> = listed.files().into_iter().map(entry).collect();
    let tree = json!({"format_version": 1, "files": files});
    project.write(&format!("{REPO}/trees/{COMMIT}.json"), tree.to_string());
}

#[test]
fn the_python_clients_listing_tells_an_absent_file_from_an_uncached_one() {
    let project = Project::with_draft(&eagle3().with_card("acme/copied"));
    download(&project, &target(), &target());
    project.json(CHECK).finds(&[]).exits(0);

    project.remove(&format!("{REPO}/snapshots/{COMMIT}/model.safetensors"));
    project.json(CHECK).exits(4).says("not in the cache");
    let tree = format!("{REPO}/trees/{COMMIT}.json");
    project.edit(&tree, "model.safetensors", "part-1.safetensors");
    project.json(CHECK).exits(4).says("not in the cache");
    project.edit(&tree, "part-1.safetensors", "notes.txt");
    project.json(CHECK).exits(1).says("no weights");
}

#[test]
fn plain_files_in_a_snapshot_are_held_to_the_listed_digests() {
    let project = Project::with_draft(&eagle3().with_card("acme/copied"));
    download(&project, &sibling(), &target());
    let generate = CHECK.replace("check", "generate --prompt Hi");
    project.run(&generate).exits(4).says("damaged");
}

#[test]
fn a_revision_with_slashes_is_one_part_of_the_url_and_a_ref_for_offline_use() {
    let project = realistic();
    let commit = project.hub.publish(TARGET, &target());
    project.hub.publish(TARGET, &sibling());
    for revision in ["refs/pr/3", "release/v1"] {
        project.hub.tag(revision, &commit);
        for flag in ["", "--offline"] {
            let check = format!("check --target {TARGET}@{revision} --draft draft {flag}");
            let run = project.json(&check).exits(0);
            assert_eq!(run.pair()["target"]["commit"], commit);
        }
        let stored = format!("hf/hub/models--acme--tiny/refs/{revision}");
        assert_eq!(project.read(&stored), commit);
    }
}

#[test]
fn a_ref_has_a_snapshot_even_where_no_file_could_be_read() {
    let project = realistic();
    project.hub.gate(TARGET, TOKEN);
    project
        .run("check --target acme/tiny --draft draft")
        .exits(4);
    let commit = project.read("hf/hub/models--acme--tiny/refs/main");
    assert_eq!(
        project.list("hf/hub/models--acme--tiny/snapshots"),
        [commit]
    );
}
