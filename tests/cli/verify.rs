//! The gate.

pub mod coverage;

use std::process::Command;

use serde_json::json;

use crate::support::tiny::{TARGET, eagle3, retrained, sibling, target};
use crate::support::{PAIR_FILE, Project, Run, column, record_file, resealed};

pub const PROMPTS: &str = "What is a tide?\nName three metals.\nWhy do we sleep?\nWhat is a verb?\n\
    Who keeps bees?\nHow do kites fly?\nList two rivers.\nWhere is north?\n";

fn commit(project: &Project) -> String {
    project.record(1)["target"]["commit"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Breaks a locked pair, and asserts the one error that the gate then gives.
#[track_caller]
fn fails(code: &str, words: &[&str], break_it: impl FnOnce(&Project)) {
    let project = Project::with_draft(&eagle3());
    project.write("pairs/p/prompts.txt", PROMPTS);
    project.add_to_pair_file("[tree]\nsteps = 3\n[test]\nprompts = 'prompts.txt'");
    project.run("lock --keep-prompts").exits(0);
    project.json("verify").finds(&[]).exits(0);
    break_it(&project);
    project
        .json_without_writing("verify")
        .fails_with(code, words);
}

#[test]
fn a_pair_file_that_has_parted_from_its_record_fails() {
    let differs = "record::pair-file-differs";
    fails(differs, &["`tree.steps` from 3 to 4"], |p| {
        p.edit(PAIR_FILE, "= 3", "= 4")
    });
    fails(differs, &["`engine.name`"], |p| {
        p.add_to_pair_file("[engine]\nname = 'vllm'")
    });
    fails(differs, &["`disabled.reason`"], |p| {
        p.add_to_pair_file("[disabled]\nreason = 'x'")
    });
    fails(differs, &["`target.revision`"], |p| {
        p.edit(PAIR_FILE, &commit(p), &p.hub.publish(TARGET, &sibling()));
    });
}

#[test]
fn a_pair_that_follows_a_branch_fails_though_it_is_recorded() {
    let project = Project::locked("");
    project.edit(PAIR_FILE, &commit(&project), "main");
    project.run("lock").exits(0);
    project.json("verify").finds(&["record::unpinned"]).exits(1);
}

#[test]
fn a_folder_is_hashed_and_its_differences_are_named() {
    let differ = "record::files-differ";
    fails(differ, &["changed model.safetensors"], |p| {
        p.save("draft", &retrained(1))
    });
    fails(differ, &["missing README.md"], |p| {
        p.remove("draft/README.md")
    });
    fails(differ, &["extra modeling.py"], |p| {
        p.write("draft/modeling.py", "pass")
    });
}

#[test]
fn the_hub_is_asked_even_about_what_is_cached() {
    fails("record::gone", &[TARGET, "--offline"], |p| {
        p.hub.forget(&commit(p))
    });
    fails(
        "record::files-differ",
        &["changed model.safetensors"],
        |p| {
            p.hub.falsify(&commit(p), &sibling());
        },
    );

    let project = Project::locked("");
    project.hub.stop();
    project.json("verify").exits(4);
    project
        .json("verify --offline")
        .passes_with("record::offline");
    project.remove("hf");
    project.json("verify --offline").exits(4);
    // A fault that is known is not hidden by the network's.
    project.save("draft", &retrained(1));
    project
        .json("verify")
        .finds(&["record::files-differ"])
        .exits(1);
}

#[test]
fn the_saved_files_and_prompts_must_be_the_recorded_ones() {
    let copy = |project: &Project, pointer| {
        let digest = project
            .record(1)
            .pointer(pointer)
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned();
        format!("pairs/p/artifacts/{}", &digest["sha256:".len()..])
    };
    let tokenizer = |project: &Project| copy(project, "/target/files/tokenizer.json/digest");
    let artifacts = "record::artifacts-differ";
    let prompts = "record::prompts-differ";
    fails(artifacts, &["tokenizer.json", "was changed"], |p| {
        p.write(&tokenizer(p), "{}")
    });
    fails(artifacts, &["tokenizer.json", "is missing"], |p| {
        p.remove(&tokenizer(p))
    });
    fails(prompts, &["is missing"], |p| {
        p.remove(&copy(p, "/trial/prompt_set/digest"))
    });
    fails(prompts, &["other prompts"], |p| {
        p.edit("pairs/p/prompts.txt", "tide", "tie")
    });
    fails(prompts, &["cannot be read"], |p| {
        p.remove("pairs/p/prompts.txt")
    });
}

#[test]
fn an_edited_removed_or_reordered_record_is_named() {
    let project = Project::locked("--static");
    for steps in [2, 4] {
        project
            .run(&format!("upgrade --static --steps {steps}"))
            .exits(0);
    }
    let texts = [1, 2, 3].map(|number| project.read(&record_file(number)));
    let forged = |number: usize| {
        let mut record = project.record(number);
        record["created"] = json!("2001-01-01T00:00:00Z");
        Some(resealed(record))
    };
    for (changes, words) in [
        (
            vec![(2, Some(texts[1].replace("EAGLE3", "EAGLE")))],
            "0002.json: it was changed",
        ),
        (
            vec![(3, Some(texts[2].replace("EAGLE3", "EAGLE")))],
            "0003.json: it was changed",
        ),
        (vec![(1, forged(1))], "the record before it, 0001.json"),
        (
            vec![(3, forged(3))],
            "0003.json: it is not the record that was written",
        ),
        (vec![(1, None)], "0001.json: it is missing"),
        (vec![(2, None)], "0002.json: it is missing"),
        (vec![(3, None)], "0003.json: it is missing"),
        (
            vec![(2, Some(texts[2].clone())), (3, Some(texts[1].clone()))],
            "0002.json: it holds record 3",
        ),
    ] {
        for (number, text) in changes {
            match text {
                Some(text) => project.write(&record_file(number), text),
                None => project.remove(&record_file(number)),
            }
        }
        project
            .json("verify --static")
            .fails_with("record::broken-chain", &[words]);
        for command in [
            "log",
            "diff",
            "restore",
            "upgrade --static --steps 5",
            "export --as vllm",
        ] {
            project.json_without_writing(command).exits(2).says(words);
        }
        (1..)
            .zip(&texts)
            .for_each(|(number, text)| project.write(&record_file(number), text));
    }
    project.json("verify --static").exits(0);
    project.write(
        &record_file(4),
        r#"{"schema_version": 3, "entirely": "new"}"#,
    );
    project
        .json("verify --static")
        .exits(2)
        .says("it has format 3")
        .says("newer draftlock");
}

#[test]
fn harmless_changes_pass_and_a_branch_that_has_moved_is_a_note() {
    let project = Project::locked("");
    project.edit(
        PAIR_FILE,
        "\"acme/tiny\"",
        "'https://huggingface.co/acme/tiny' # ours",
    );
    project.write("draft/notes.txt", "not part of the model");
    project.hub.publish(TARGET, &target());
    project
        .json("verify --deny-warnings")
        .finds(&[])
        .passes_with("revision::moved-on");
}

#[test]
fn a_static_record_and_a_mode_that_did_not_run_are_unproven() {
    let project = Project::locked("--static");
    project.json("verify").finds(&["record::static"]).exits(3);
    project.json("verify --static").finds(&[]).exits(0);
    project
        .json("verify --static --rerun")
        .exits(3)
        .says("no measurement");
    project
        .json("verify --rerun")
        .finds(&["record::static"])
        .exits(3);

    project.add_to_pair_file("[[mode]]\ntemperature = 0");
    project
        .json("verify --static")
        .finds(&["record::mode-not-run"])
        .exits(3);
    project.run("lock").exits(0);
    project.json("verify").finds(&[]).exits(0);
    project.add_to_pair_file("[[mode]]\nbatch_size = 8\n[[mode]]\ntemperature = 0.7\ntop_p = 0.9");
    let run = project
        .json("verify")
        .finds(&["record::mode-not-run"; 2])
        .exits(3);
    run.says("greedy, batch 8")
        .says("temperature 0.7, top-p 0.9, batch 1");

    project
        .add_to_pair_file("[[allow]]\ncode = 'record::mode-not-run'\nreason = 'seen on staging'");
    project.run("verify").exits(3);
    project.add_to_pair_file("[[allow]]\ncode = 'record::mode-not-run'\nreason = 'that one too'");
    project
        .run("verify")
        .exits(0)
        .says("accepted: seen on staging");
    project.run("upgrade").exits(0);
    project
        .json("verify")
        .finds(&["policy::stale-allow"; 2])
        .exits(0);
    project.edit(PAIR_FILE, "0.9", "9");
    project.run("verify").exits(2).says("`top_p` must be");
}

#[test]
fn allowances_are_judged_on_the_recorded_trial_and_reported_when_stale() {
    let project = Project::with_draft(&eagle3().with_card("acme/other"));
    project.hub.publish("acme/other", &sibling());
    let allow = |code| {
        project.add_to_pair_file(&format!("[[allow]]\ncode = '{code}'\nreason = 'measured'"))
    };
    project.add_to_pair_file("[test]\nfloor = 3.9");
    allow("provenance::other-target");
    allow("behaviour::below-floor");
    project.run("lock").exits(0);
    project
        .run("verify --deny-warnings")
        .exits(0)
        .says("2 allowed findings");

    allow("tree::capped");
    project.json("verify").passes_with("policy::stale-allow");
    project.json("verify --deny-warnings").exits(1);
    project.edit(PAIR_FILE, "behaviour::below-floor", "record::static");
    project
        .json("verify")
        .exits(1)
        .says("under the floor of 3.90");
}

/// Rewrites the only record as if the pair had been measured or judged otherwise.
fn forge(project: &Project, change: impl FnOnce(&mut serde_json::Value)) {
    let mut record = project.record(1);
    change(&mut record);
    project.write(&record_file(1), resealed(record));
    project.remove("pairs/p/head");
}

#[test]
fn a_rerun_fails_on_a_drop_and_not_on_noise() {
    let with_more_tokens = |extra: fn(usize) -> i64| {
        let project = Project::with_draft(&eagle3());
        project.write("mine.txt", PROMPTS);
        project
            .run("lock --prompts mine.txt --max-new-tokens 40 --keep-prompts")
            .exits(0);
        project.remove("mine.txt");
        forge(&project, |record| {
            let prompts = record["trial"]["modes"][0]["prompts"]
                .as_array_mut()
                .unwrap();
            for (index, prompt) in prompts.iter_mut().enumerate() {
                prompt["tokens"] = json!(prompt["tokens"].as_i64().unwrap() + extra(index));
            }
        });
        project
    };
    let noisy = with_more_tokens(|index| if index % 2 == 0 { 5 } else { -3 });
    let run = noisy.json_without_writing("verify --rerun").exits(0);
    assert!(
        run.pair()["comparisons"][0]["difference"]["mean"]
            .as_f64()
            .unwrap()
            < 0.0
    );
    noisy
        .run("verify --rerun --max-new-tokens 8")
        .exits(2)
        .says("cannot be compared");

    let dropped = with_more_tokens(|_| 3);
    dropped.json("verify").exits(0);
    dropped
        .json_without_writing("verify --rerun")
        .fails_with("behaviour::drop", &["record 1"]);
    dropped.write("mine.txt", PROMPTS);
    dropped
        .run("lock --prompts mine.txt --max-new-tokens 40 --accept-drop --reason runtime")
        .says("0002.json");
    dropped.json("verify --rerun").exits(0);
}

#[test]
fn todays_rules_are_applied_to_an_old_record() {
    let project = Project::locked("--static");
    project.add_to_pair_file("[engine]\nname = 'sglang'");
    project.remove("pairs/p/records");
    project.remove("pairs/p/head");
    project.run("lock --static").exits(0);
    forge(&project, |record| {
        record["effective"]["release"] = json!("0.5.12")
    });
    project.json("verify --static").finds(&[]).exits(0);
    project.write("pairs/p/head", "");
    forge(&project, |record| {
        record["effective"]["worker"] = json!("V1")
    });
    project
        .json("verify --static")
        .passes_with("record::settings-differ")
        .says("from V1");

    // As if an older draftlock had not known that these flags lose accuracy.
    let lossy = ["--speculative-accept-threshold-acc", "0.5"];
    project.add_to_pair_file(&format!("args = {lossy:?}"));
    project.write("pairs/p/head", "");
    forge(&project, |record| {
        record["pair_file"]["engine"]["args"] = json!(lossy)
    });
    project
        .json("verify --static")
        .fails_with("engine::lossy", &[]);
}

#[test]
fn every_pair_is_judged_in_one_run_and_a_shared_model_is_asked_for_once() {
    let project = Project::locked("");
    for name in ["a", "b", "c"] {
        for (path, bytes) in project.contents("pairs/p") {
            project.write(&path.replacen("/p/", &format!("/{name}/"), 1), bytes);
        }
    }
    project.remove("pairs/a/records");
    project.remove("pairs/a/head");
    let copy = project.list("pairs/c/artifacts").remove(0);
    project.write(&format!("pairs/c/artifacts/{copy}"), "{}");
    project.hub.act_like_the_real_one();
    project.hub.take_requests();
    let run = project.json("verify").exits(1);
    assert_eq!(
        column(&run.report["pairs"], "verdict"),
        ["unproven", "pass", "fail", "pass"]
    );
    assert_eq!(
        project.hub.take_requests().len(),
        2,
        "the commit, and the branch"
    );

    project.write("pairs/b/pair.toml", "[target");
    project.run("verify").exits(2).says("pass: p, record 1");
}

#[test]
fn a_pair_is_found_in_a_group_and_from_its_own_folder() {
    let project = Project::locked("");
    Run::of(
        project
            .command("verify")
            .current_dir(project.path("pairs/p")),
    )
    .exits(0)
    .says("pass: p,");
    project.write("pairs/team/x/pair.toml", "[target");
    project
        .run("verify")
        .exits(2)
        .says("pairs/team/x/pair.toml");
}

#[test]
fn an_argument_that_moves_to_another_folder_is_a_change() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file(
        "[engine]\nname = 'sglang'\nargs = ['--chat-template', '/srv/v1/chat.jinja']",
    );
    project.run("lock --static").exits(0);
    project.edit(PAIR_FILE, "v1", "v2");
    project
        .json("verify --static")
        .fails_with("record::pair-file-differs", &["engine.args"]);
    assert!(!project.run("export --as sglang").stdout.contains("v2"));
}

#[test]
fn a_checkout_that_converts_line_endings_passes() {
    let project = Project::locked("");
    project.write("draft/.gitattributes", "* -text");
    let git =
        |arguments: &str| Run::of(&mut project.prepare(Command::new("git"), arguments)).exits(0);
    git("init --quiet");
    git("add pairs draft");
    git("-c core.autocrlf=true checkout-index --all --prefix=clone/");
    assert!(
        project
            .read("clone/pairs/p/records/0001.json")
            .contains("\r\n")
    );
    project.json("verify clone/pairs/p").finds(&[]).exits(0);
}
