//! No way of recording a worse pair gets round the comparison.

use serde_json::json;

use crate::support::tiny::{eagle3, retrained, weakened};
use crate::support::{PAIR_FILE, Project, record_file, resealed};
use crate::verify::PROMPTS;

const DROP: &str = "behaviour::drop";

fn weakened_since_record_1() -> Project {
    let project = Project::locked("");
    project.save("draft", &weakened());
    project
}

#[test]
fn lock_refuses_a_drop_until_it_is_accepted_and_reports_give_both_figures() {
    let project = weakened_since_record_1();
    let figure = |number| {
        let length = &project.record(number)["trial"]["modes"][0]["acceptance_length"];
        format!("{:.2}", length["mean"].as_f64().unwrap())
    };
    project
        .json_without_writing("lock")
        .fails_with(DROP, &[&figure(1), "--accept-drop"]);
    project.run("lock --accept-drop").exits(2);
    project.run("lock --accept-drop --reason smaller").exits(0);
    for command in ["log -n 1", "show", "verify --deny-warnings"] {
        project
            .run(command)
            .exits(0)
            .says(&figure(1))
            .says(&figure(2));
    }
    assert_eq!(
        project.json("log").pair()["history"][0]["drops"][0]["record"],
        1
    );
    project.json_without_writing("lock").finds(&[]).exits(0);
}

#[test]
fn other_prompts_another_length_or_another_tree_hide_no_drop() {
    let project = weakened_since_record_1();
    project.write("mine.txt", PROMPTS);
    for command in [
        "lock --prompts mine.txt",
        "lock --max-new-tokens 40",
        "upgrade --steps 5 --together",
    ] {
        project
            .json_without_writing(command)
            .fails_with(DROP, &["record 1"]);
    }
    project.add_to_pair_file("[tree]\nsteps = 2");
    project
        .json_without_writing("lock")
        .fails_with(DROP, &["record 1"]);
    project.save("draft", &retrained(1));
    project.json("lock --prompts mine.txt").finds(&[]).exits(0);
}

#[test]
fn a_changed_pair_that_cannot_be_compared_is_unproven() {
    let project = Project::locked("");
    project.write("mine.txt", PROMPTS);
    project
        .run("lock --prompts mine.txt")
        .exits(0)
        .says("the baseline becomes");
    project.save("draft", &retrained(1));
    project.run("lock --prompts mine.txt").exits(0);

    project.save("draft", &retrained(2));
    let run = project
        .json_without_writing("lock")
        .finds(&["behaviour::lower-baseline"]);
    run.exits(3).says("mine.txt");
    project.run("lock --accept-drop --reason lost").exits(0);
    project.json("verify --deny-warnings").exits(0);
}

#[test]
fn a_static_record_between_hides_no_drop_and_the_gate_repeats_its_warning() {
    let project = weakened_since_record_1();
    for command in [
        "lock --static",
        "verify --static",
        "upgrade --static --engine sglang@0.5.13 --steps 3 --topk 1",
        "verify --static",
    ] {
        project
            .json(command)
            .finds(&["provenance::untried-weights"])
            .exits(0)
            .says("record 1 measured");
    }
    project
        .json_without_writing("lock")
        .fails_with(DROP, &["record 1"]);

    let project = Project::locked("");
    project.save("draft", &eagle3().set("rope_theta", 100));
    project.run("lock --static").exits(0);
    project
        .json("verify --static")
        .finds(&["behaviour::lower-baseline"]);
}

#[test]
fn small_drops_do_not_add_up_unseen() {
    let project = Project::locked("");
    // As if record 1 had done better, by a margin that record 2 lost within the noise.
    let mut record = project.record(1);
    let mode = &mut record["trial"]["modes"][0];
    mode["acceptance_length"]["mean"] = json!(3.9);
    for prompt in mode["prompts"].as_array_mut().unwrap() {
        prompt["tokens"] = json!(prompt["tokens"].as_i64().unwrap() + 3);
    }
    let better = resealed(record);
    let mut second = project.record(1);
    second["number"] = json!(2);
    second["previous"] = json!(format!("sha256:{}", crate::support::hub::sha256(&better)));
    project.write(&record_file(1), better);
    project.write(&record_file(2), resealed(second));
    project.remove("pairs/p/head");

    project.save("draft", &retrained(1));
    project
        .json_without_writing("lock")
        .fails_with(DROP, &["in record 1"]);
}

#[test]
fn going_back_to_a_weaker_record_makes_it_the_baseline() {
    let project = Project::with_draft(&weakened());
    project.run("lock").exits(0);
    project.save("better", &eagle3());
    project.run("upgrade --draft better").exits(0);
    project.run("restore").exits(0);
    assert!(project.read(PAIR_FILE).contains("../../draft"));
    project.json_without_writing("lock").finds(&[]).exits(0);
}

#[test]
fn an_embedded_trial_does_not_replace_the_live_baseline_of_another_pair() {
    let project = Project::with_draft(&eagle3());
    project.copy("tests/formats/1-measured/records", "pairs/p/records");
    let run = project.json_without_writing("lock").exits(3);
    run.finds(&["behaviour::lower-baseline"])
        .says("one trial was live");
}
