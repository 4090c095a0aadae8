//! `init`, `lock` and `show`.

mod discovery;
mod merges;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::hub::sha256;
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{PAIR_FILE, Project};

const RECORDS: &str = "pairs/p/records";
const FIRST: &str = "pairs/p/records/0001.json";

#[test]
fn init_pins_commits_reads_the_method_and_overwrites_nothing() {
    let project = Project::empty();
    let commit = project.hub.publish(TARGET, &target());
    project.save("drafts/mine", &eagle3());
    let init = "init p --target https://huggingface.co/acme/tiny/tree/main --draft drafts/mine";
    project.run(&format!("{init} --steps 2")).exits(0);
    let expected = format!(
        "method = \"EAGLE3\"\n\n[target]\nrepo = \"acme/tiny\"\nrevision = \"{commit}\"\n\n\
         [draft]\npath = \"../../drafts/mine\"\n\n[tree]\nsteps = 2\ntopk = 1\ndraft_tokens = 3\n"
    );
    assert_eq!(project.read(PAIR_FILE), expected);
    project.json("check p").finds(&[]).exits(0);

    project.run(init).exits(2).says("already exists");
    assert_eq!(project.read(PAIR_FILE), expected);
    project
        .run("init ../q --target acme/tiny --draft drafts/mine")
        .exits(2);
    project
        .run("init q --target acme/absent --draft drafts/mine")
        .exits(4);
    assert_eq!(project.list("pairs"), ["p"]);
}

#[test]
fn a_record_has_what_it_takes_to_rebuild_the_pair() {
    let project = Project::with_draft(&eagle3());
    let tested = project.json("test").exits(0);
    assert_eq!(
        project.list("pairs/p"),
        ["pair.toml"],
        "`test` writes nothing"
    );
    project.run("lock").exits(0).says(FIRST);
    let record = project.record(1);

    for key in [
        "method",
        "taps",
        "tree",
        "tokenizer",
        "chat_template",
        "provenance",
        "trial",
    ] {
        assert!(!record[key].is_null());
        assert_eq!(record[key], tested.pair()[key], "{key}");
    }
    assert_eq!(
        record["target"]["commit"],
        tested.pair()["target"]["commit"]
    );
    assert_eq!(record["draft"]["path"], "../../draft");
    assert_eq!(record["tool"]["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(record["findings"][0]["code"], "interface::default-taps");
    for (side, model) in [("target", target()), ("draft", eagle3())] {
        for (name, bytes) in model.files() {
            let entry = &record[side]["files"][&name];
            let digest = sha256(&bytes);
            assert_eq!(entry["digest"], format!("sha256:{digest}"), "{name}");
            let copy = std::fs::read(project.path(&format!("pairs/p/artifacts/{digest}"))).ok();
            assert_eq!(entry["saved"], name != "model.safetensors");
            assert!(copy == (name != "model.safetensors").then_some(bytes));
        }
    }
    assert_eq!(project.json("show p").exits(0).pair()["record"], record);
    project
        .run("show p")
        .exits(0)
        .says(record["target"]["commit"].as_str().unwrap());
}

#[test]
fn a_record_is_written_only_on_a_pass_and_a_change() {
    let project = Project::with_draft(&eagle3().with_shuffled_head());
    project.run("lock").exits(1);
    assert_eq!(project.list("pairs/p"), ["pair.toml"]);

    project.save("draft", &eagle3());
    let records_after = |arguments: &str| {
        project.run(arguments).exits(0);
        project.list(RECORDS).len()
    };
    assert_eq!(records_after("lock --static"), 1);
    assert_eq!(
        (&project.record(1)["static"], &project.record(1)["trial"]),
        (&json!(true), &Value::Null)
    );
    let first = project.read(FIRST);
    assert_eq!(records_after("lock"), 2);
    assert_eq!(
        project.record(2)["previous"],
        format!("sha256:{}", sha256(&first))
    );

    project.add_to_pair_file("# a comment");
    std::fs::remove_dir_all(project.path("pairs/p/artifacts")).unwrap();
    assert_eq!(records_after("lock"), 2);
    assert_eq!(records_after("lock --static"), 2);
    assert_eq!(project.list("pairs/p/artifacts").len(), 5);

    project.save(
        "draft",
        &eagle3().changing("norm.weight", |scale| scale[0] = 0.5),
    );
    assert_eq!(records_after("lock"), 3);
    assert_eq!(records_after("lock --max-new-tokens 32"), 4);
    assert_eq!(project.read(FIRST), first);
    project.run("lock --steps 2").exits(2).says("edit that");
    project
        .run("show p --record 1")
        .exits(0)
        .says("static record");
    project
        .run("show p --record 5")
        .exits(2)
        .says("from 1 to 4");
}

#[test]
fn locks_at_the_same_time_write_one_record() {
    let project = Project::with_draft(&eagle3());
    let start = |_| {
        project
            .command("lock --static")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in (0..6).map(start).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(project.list(RECORDS), ["0001.json"]);
}

#[test]
fn a_record_holds_no_secret_and_no_absolute_path() {
    let project = Project::with_draft(&eagle3());
    let root = project.path("").display().to_string();
    project.write("prompts.txt", "Hello\n");
    let text = project.read(PAIR_FILE).replace("../../", &root);
    project.write(PAIR_FILE, text);
    project.add_to_pair_file(&format!(
        "[engine]\nname = 'sglang'\nargs = ['--api-key', 's3cret', '--chat-template={root}t.jinja']\n\
         env = {{ HF_TOKEN = 's3cret', CACHE = '{root}cache' }}\n\
         [evidence]\nurl = 'https://me:s3cret@example.com/'\n[test]\nprompts = '{root}prompts.txt'\n\
         [[allow]]\ncode = 'engine::not-audited'\nreason = 'see {root}log.txt'"
    ));
    let runs = [
        project.run("check").exits(0),
        project.json("lock --static").exits(0),
    ];
    let text = project.read(FIRST);
    assert!(!text.contains("s3cret") && !text.contains(&root), "{text}");
    assert!(!format!("{runs:?}").contains("s3cret"));
    assert_eq!(
        project.record(1)["pair_file"]["test"]["prompts"],
        "../../prompts.txt"
    );
}

#[test]
fn a_history_that_was_tampered_with_is_refused_and_left_alone() {
    let project = Project::with_draft(&eagle3());
    project.run("show p").exits(2).says("holds no record");
    project.run("lock --static").exits(0);
    project.run("lock").exits(0);
    let first = project.read(FIRST);

    let other = Project::with_draft(&eagle3().set("rope_theta", 5));
    other.run("lock --static").exits(0);
    for (text, cause) in [
        (
            first.replace("EAGLE3", "EAGLE"),
            "0001.json: it was changed",
        ),
        (first[..200].to_owned(), "0001.json: it is cut short"),
        (other.read(FIRST), "0002.json: the record before it"),
        (
            first.replace("\"schema_version\": 2", "\"schema_version\": 3"),
            "newer draftlock",
        ),
    ] {
        project.write(FIRST, &text);
        project.run("show p").exits(2).says(cause);
        project.run("lock").exits(2).says(cause);
        assert_eq!(project.read(FIRST), text);
    }
    std::fs::remove_file(project.path(FIRST)).unwrap();
    project.run("lock").exits(2).says("0001.json");

    project.write(FIRST, first.trim_end().replace('\n', "\r\n"));
    std::fs::remove_dir_all(project.path("draft")).unwrap();
    project.run("show p").exits(0).says("record 2");
}
