//! `upgrade`, and the `diff` and `log` of what it wrote.

mod lapses;
mod regressions;

use serde_json::json;

use crate::support::tiny::{TARGET, eagle3, retrained, sibling, standalone, target, weakened};
use crate::support::{PAIR_FILE, Project, column};

#[test]
fn it_names_what_a_new_target_changes() {
    let project = Project::locked("--static");
    let template = |config: &mut serde_json::Value| {
        config["chat_template"] = json!("{{ messages[0].content }}")
    };
    let special = |config: &mut serde_json::Value| config["pad_token"] = json!("</s>");
    for (model, changes, in_short) in [
        (
            target().with_file("README.md", "Hello"),
            "card README.md",
            "card only",
        ),
        (
            target().set("rope_scaling", json!({"factor": 1})),
            "config rope_scaling.factor",
            "config",
        ),
        (
            target().changing_json("tokenizer_config.json", template),
            "chat-template chat_template",
            "chat template",
        ),
        (
            target().changing_json("tokenizer_config.json", special),
            "tokenizer pad_token",
            "tokenizer",
        ),
        (
            target().changing_json("tokenizer.json", |t| t["padding"] = json!(null)),
            "tokenizer tokenizer.json",
            "tokenizer",
        ),
        (sibling(), "weights model.safetensors", "weights"),
    ] {
        project.hub.publish(TARGET, &model);
        let upgrade = "upgrade --target acme/tiny --static --dry-run";
        let run = project.json_without_writing(upgrade).exits(0);
        assert_eq!(
            run.changes()[..2],
            ["target source".to_owned(), format!("target {changes}")]
        );
        project
            .run(upgrade)
            .says(&format!("changes since record 1: target {in_short}\n"));
    }
    project
        .json("upgrade --target acme/tiny --static")
        .passes_with("provenance::untried-weights");
}

#[test]
fn a_new_engine_release_shows_the_worker_and_all_else_that_moves() {
    let with = |tree: &str| {
        let project = Project::with_draft(&eagle3());
        project.add_to_pair_file(&format!("[engine]\nname = 'sglang'\nversion = '0.5.12' # for now\nargs = ['--tp', '2']\n[tree]\n{tree}"));
        project.run("lock --static").exits(0);
        project
    };
    let upgrade = "upgrade --engine sglang@0.5.13 --static";
    let project = with("steps = 3\ntopk = 2\ndraft_tokens = 6");
    let dry = project.json(&format!("{upgrade} --dry-run")).exits(0);
    let expected = [
        "engine version",
        "effective release",
        "effective worker",
        "effective workers",
        "finding engine::worker",
    ];
    assert_eq!(dry.changes(), expected);
    project.run(upgrade).exits(0).says("worker: V1 -> V2");
    assert!(
        project
            .read(PAIR_FILE)
            .contains("version = \"0.5.13\" # for now\nargs = ['--tp', '2']")
    );

    // A chain is on V2 already, and loses its way back.
    let project = with("steps = 3\ntopk = 1");
    project.run(upgrade).exits(0).says("-> Spec V2 alone");
    project
        .json_without_writing("upgrade --engine vllm --topk 2 --draft-tokens 6 --static")
        .fails_with("engine::tree", &[]);
}

#[test]
fn a_drop_above_the_floor_is_refused_until_it_is_accepted_with_a_reason() {
    let project = Project::locked("");
    project.save("weak", &weakened());
    project
        .json("test --target acme/tiny --draft weak")
        .exits(0);
    project
        .json_without_writing("upgrade --draft weak")
        .finds(&["behaviour::drop"])
        .exits(1);
    project.run("upgrade --draft weak --accept-drop").exits(2);
    project
        .run("upgrade --draft weak --accept-drop --reason smaller")
        .exits(0);
    let record = project.record(2);
    assert_eq!(
        (&record["action"], &record["reason"]),
        (&json!("upgrade"), &json!("smaller"))
    );
    assert!(column(&record["findings"], "allowed").contains(&json!("smaller")));
    project.json("verify --rerun").finds(&[]).exits(0);
    project
        .run("diff")
        .exits(0)
        .says("in record 1 (greedy, batch 1): a difference of -0.");
}

#[test]
fn a_tree_and_a_checkpoint_together_are_two_experiments() {
    let project = Project::with_draft(&standalone());
    project.run("lock").exits(0);
    project.add_to_pair_file("[tree]\nsteps = 3\ndraft_tokens = 4");
    project.save(
        "new",
        &standalone().changing("model.norm.weight", |scale| scale[0] = 0.9),
    );
    project
        .json_without_writing("upgrade --draft new --steps 1")
        .exits(2)
        .says("two experiments");
    // A shorter chain accepts less, which is no fault.
    let shorter = project.json("upgrade --steps 1").finds(&[]).exits(0);
    assert!(
        shorter.pair()["comparisons"][0]["difference"]["high"]
            .as_f64()
            .unwrap()
            < 0.0
    );
    assert!(
        project
            .read(PAIR_FILE)
            .ends_with("steps = 1\ndraft_tokens = 2\n")
    );
    project
        .run("upgrade --draft new --steps 3 --together")
        .exits(0);
    let log = project.json("log").exits(0);
    assert_eq!(
        column(&log.pair()["history"], "changed"),
        [json!(["draft weights", "tree"]), json!(["tree"]), json!([])]
    );
    assert_eq!(
        project.json("diff p 1 3").changes(),
        ["draft source", "draft weights model.safetensors"]
    );
}

#[test]
fn a_tree_in_the_engines_arguments_gives_way_to_the_new_one() {
    let project = Project::with_draft(&eagle3());
    let args = "['--speculative-num-steps=3', '--speculative-eagle-topk=1', '--tp=2']";
    project.add_to_pair_file(&format!("[engine]\nname = 'sglang'\nargs = {args}"));
    project.run("lock --static").exits(0);
    project
        .json("upgrade --steps 4 --static")
        .finds(&[])
        .exits(0);
    assert_eq!(
        project.record(2)["tree"]["effective"],
        json!({"steps": 4, "topk": 1, "draft_tokens": 5})
    );
    project.json("verify --static").finds(&[]).exits(0);
}

#[test]
fn provenance_is_examined_again_and_evidence_lapses_with_the_weights() {
    let project = Project::with_draft(&eagle3().without("README.md"));
    project.add_to_pair_file("[evidence]\nurl = 'https://example.com/first'");
    project.run("lock").exits(0);
    project
        .hub
        .publish(TARGET, &target().with_file("README.md", "Hello"));
    project.json("upgrade --target acme/tiny").exits(0);

    project.hub.publish("acme/other", &sibling());
    let lapsed = project.json_without_writing("upgrade --target acme/other");
    assert!(lapsed.changes().contains(&"pair evidence.url".to_owned()));
    lapsed.finds(&["provenance::missing"]).exits(3);
    project
        .run("upgrade --target acme/other --evidence https://example.com/second")
        .exits(0);

    project.save("named", &retrained(1));
    project
        .json_without_writing("upgrade --draft named")
        .fails_with("provenance::other-target", &[]);
    project
        .run("upgrade --draft named --allow provenance::other-target --reason measured")
        .exits(0);
    project.run("verify").exits(0).says("accepted: measured");
}

#[test]
fn with_no_flag_it_takes_what_was_changed_by_hand() {
    let project = Project::with_draft(&eagle3());
    project
        .run("upgrade --steps 2")
        .exits(2)
        .says("`draftlock lock` writes the first");
    project.write("mine.txt", crate::verify::PROMPTS);
    project
        .run("lock --prompts mine.txt --max-new-tokens 40 --keep-prompts")
        .exits(0);
    project.remove("mine.txt");
    project.json_without_writing("upgrade").exits(0);

    project.save("draft", &retrained(1));
    let run = project.json("upgrade").exits(0);
    assert_eq!(run.changes(), ["draft weights model.safetensors"]);
    assert_eq!(run.pair()["comparisons"][0]["prompts"], 8);
    assert_eq!(
        project.record(2)["trial"]["prompt_set"],
        project.record(1)["trial"]["prompt_set"]
    );
    project.json("verify").exits(0);
}

#[test]
fn speculation_can_be_turned_off_with_a_reason_and_restored_from() {
    let project = Project::locked("");
    let first = project.read(PAIR_FILE);
    project.run("upgrade --disable").exits(2);
    project.remove("draft");
    project.run("upgrade --disable --reason slower").exits(0);
    assert_eq!(project.record(2)["draft"], json!(null));
    project
        .run("verify --rerun")
        .exits(0)
        .says("speculation is off, so only the target is examined: slower");
    project
        .run("log")
        .exits(0)
        .says("speculation off: \"slower\"");
    for engine in ["sglang", "vllm"] {
        let line = project
            .run(&format!("export --as {engine}"))
            .exits(0)
            .stdout;
        assert!(
            line.contains("--revision") && !line.contains("speculative"),
            "{line}"
        );
    }

    project
        .json_without_writing("restore")
        .fails_with("record::gone", &["no such folder"]);
    project.save("draft", &eagle3());
    project.run("restore").exits(0);
    assert_eq!(project.read(PAIR_FILE), first);
    project
        .run("restore --to 2")
        .exits(0)
        .says("speculation is off");

    // The draft is held to its last measurement, however long ago that was.
    project.save("draft", &weakened());
    project
        .json_without_writing("upgrade --enable")
        .fails_with("behaviour::drop", &["record 3"]);
    project.save("draft", &eagle3());
    project
        .run("upgrade --enable")
        .exits(0)
        .says("since record 3: speculation on");
    project.json("verify").finds(&[]).exits(0);
}

#[test]
fn a_static_upgrade_does_not_let_a_later_one_escape_comparison() {
    let project = Project::locked("");
    project.save("draft", &weakened());
    project.run("upgrade --static").exits(0);
    project
        .json("verify")
        .finds(&["record::static", "provenance::untried-weights"])
        .exits(3);
    project
        .json_without_writing("upgrade")
        .fails_with("behaviour::drop", &["record 1"]);
}

#[test]
fn a_static_change_of_tree_does_not_excuse_the_next_checkpoint() {
    let project = Project::locked("");
    project.save("weak", &weakened());
    project.run("upgrade --steps 4 --static").exits(0);
    project
        .json_without_writing("upgrade --draft weak")
        .exits(2)
        .says("differ from record 1");
    project.run("upgrade").exits(0);
    project
        .json("upgrade --draft weak")
        .fails_with("behaviour::drop", &["record 3"]);
}

#[test]
fn one_setting_of_a_tree_that_the_engine_chose_changes_alone() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[engine]\nname = 'sglang'");
    project.run("lock --static").exits(0);
    project
        .run("upgrade --steps 4 --static")
        .exits(0)
        .says("tree: 5/4/8 -> 4/4/8");
    project.run("upgrade --disable --reason slower").exits(0);
    assert_eq!(
        project.json("upgrade --steps 3").changes(),
        ["pair tree.steps"]
    );
}
