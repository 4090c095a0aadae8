//! Checkpoints that torch saved. `fixtures/torch/save.py` made them.

use std::fs;

use crate::support::model::Model;
use crate::support::tiny::{self, TARGET};
use crate::support::{Project, Run, repository_path};

const BIN: &str = "pytorch_model.bin";
const INDEX: &str = "pytorch_model.bin.index.json";
const SHARDS: [&str; 2] = [
    "pytorch_model-00001-of-00002.bin",
    "pytorch_model-00002-of-00002.bin",
];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository_path(&format!("fixtures/torch/{name}"))).unwrap()
}

/// The config and small files of a tiny model, with the fixtures' sizes and no weights.
fn bare(model: Model) -> Model {
    (Model { shards: 0, ..model })
        .set("hidden_size", 8)
        .set("intermediate_size", 8)
        .set("num_attention_heads", 2)
        .set("num_key_value_heads", 1)
}

fn target(name: &str, file: &str) -> Model {
    bare(tiny::target()).with_file(name, fixture(file))
}

fn sharded_target() -> Model {
    let add = |model: Model, name| model.with_file(name, fixture(name));
    SHARDS.into_iter().fold(target(INDEX, INDEX), add)
}

fn head(name: &str, file: &str) -> Model {
    bare(tiny::eagle3()).with_file(name, fixture(file))
}

fn project(draft: &Model) -> Project {
    Project::with_pair(&target("model.safetensors", "target.safetensors"), draft)
}

fn check(draft: &Model) -> Run {
    project(draft).json("check")
}

#[test]
fn torch_files_pass_and_run_as_their_safetensors_twins_do() {
    let generate = |project: Project| {
        project.json("check").finds(&[]).exits(0);
        let run = project.json("generate").exits(0);
        (run.results("output_ids"), run.results("accepted"))
    };
    let expected = generate(project(&head("model.safetensors", "head.safetensors")));
    for (target, draft) in [
        (target(BIN, "target.bin"), head(BIN, "head.bin")),
        (sharded_target(), head("model.pt", "head.bin")),
    ] {
        assert_eq!(generate(Project::with_pair(&target, &draft)), expected);
    }
}

#[test]
fn the_rules_see_the_shapes_and_the_token_map() {
    let draft = head(BIN, "head.bin").set("intermediate_size", 9);
    check(&draft).exits(1).says("calls for [9, 8]");

    // Only the pickle is held to its checksum, so this reads as a file with a wrong `d2t`.
    let twin = fixture("head.safetensors");
    let twin = safetensors::SafeTensors::deserialize(&twin).unwrap();
    let d2t = twin.tensor("d2t").unwrap().data();
    let mut bytes = fixture("head.bin");
    let start = bytes.windows(d2t.len()).position(|window| window == d2t);
    bytes[start.unwrap() + 8 * 5 + 2] = 1;
    let draft = bare(tiny::eagle3()).with_file(BIN, bytes);
    check(&draft).exits(1).says("leads draft token 5 to");
}

#[test]
fn a_head_on_the_hub_takes_a_few_small_requests() {
    let project = project(&head(BIN, "head.bin"));
    project.hub.publish("acme/draft", &head(BIN, "head.bin"));
    let command = format!("check --target {TARGET} --draft acme/draft");
    project.json(&command).finds(&[]).exits(0);
    let mut requests = project.hub.take_requests();
    requests.retain(|request| request.path.ends_with(BIN));
    // The start, the tail, the pickle, a header for each storage, `d2t`, `t2d` and two sampled rows.
    assert_eq!(requests.len(), 3 + 14 + 2 + 2);
    assert!(requests.iter().all(|request| request.bytes_sent <= 4096));
    project.json(&format!("{command} --offline")).exits(0);
}

#[test]
fn safetensors_wins_and_training_state_is_not_weights() {
    let both = head("model.safetensors", "head.safetensors");
    let both = both.with_file(BIN, "junk").with_file(INDEX, "junk");
    check(&both).finds(&[]).exits(0);

    let state = head("training_args.bin", "training_args.bin")
        .with_file("optimizer.pt", fixture("nested.bin"))
        .with_file("rng_state_0.pth", fixture("nested.bin"));
    check(&state).finds(&["checkpoint::missing-file"]).exits(1);
    let whole = state.with_file(BIN, fixture("head.bin"));
    check(&whole).finds(&[]).exits(0);
}

#[test]
fn a_lost_shard_is_named_and_the_index_is_recorded_but_not_copied() {
    let draft = head(BIN, "head.bin");
    let project = Project::with_pair(&sharded_target().without(SHARDS[1]), &draft);
    let run = project.json("check").finds(&["checkpoint::missing-file"]);
    run.exits(1).says(SHARDS[1]);

    let project = Project::with_pair(&sharded_target(), &draft);
    project.run("lock --static").exits(0);
    let record = project.read("pairs/p/records/0001.json");
    let record: serde_json::Value = serde_json::from_str(&record).unwrap();
    for file in [INDEX, SHARDS[0], SHARDS[1]] {
        assert_eq!(record["target"]["files"][file]["saved"], false);
    }
}

#[test]
fn what_is_not_contiguous_is_never_misread() {
    let strided = project(&head(BIN, "head-strided-map.bin"));
    let run = strided.json("check").finds(&[]).exits(3);
    run.says("`d2t` was saved as a view that is not contiguous");

    // The audit needs only the shape of a weight.
    let transposed = project(&head(BIN, "head-transposed.bin"));
    transposed.json("check").finds(&[]).exits(0);
    for project in [strided, transposed] {
        for command in ["test", "generate"] {
            let run = project.json(command).finds(&["behaviour::cannot-run"]);
            run.exits(3).says("not contiguous");
        }
    }
}

#[test]
fn what_is_not_read_is_unproven_and_the_cause_is_named() {
    for (name, file, cause) in [
        (BIN, "training_args.bin", "`argparse.Namespace`"),
        (BIN, "legacy.bin", "legacy format"),
        (BIN, "compressed.bin", "is compressed"),
        (BIN, "nested.bin", "`model` is something else"),
        ("epoch_3.pt", "head.bin", "epoch_3.pt"),
    ] {
        let run = check(&head(name, file)).finds(&["checkpoint::unread-format"]);
        run.exits(3).says(cause);
    }
}

#[test]
fn a_broken_file_is_damaged() {
    let whole = fixture("head.bin");
    let holed = [&whole[..4000], &whole[4100..]].concat();
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&holed, "zip directory"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!DOCTYPE html>", "web page"),
    ] {
        let draft = bare(tiny::eagle3()).with_file(BIN, bytes);
        let run = check(&draft).finds(&["checkpoint::damaged"]);
        run.exits(1).says(cause);
    }
}
