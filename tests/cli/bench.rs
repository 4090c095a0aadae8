//! `bench` and `sweep`. No test depends on how fast this machine is.

mod adaptive;
mod pages;
mod sweep;

use serde_json::{Value, json};

use crate::support::tiny::{eagle3, sibling, standalone};
use crate::support::{Project, Run, column};

const BRIEFLY: &str = "--max-prompts 4 --max-new-tokens 12 --repeats 1";

fn mean(estimate: &Value) -> f64 {
    let [low, mean, high] = ["low", "mean", "high"].map(|key| estimate[key].as_f64().unwrap());
    assert!(low <= mean && mean <= high, "{estimate}");
    mean
}

fn levels(run: &Run) -> &Vec<Value> {
    run.pair()["bench"]["levels"].as_array().unwrap()
}

#[test]
fn both_sides_decode_the_same_and_the_time_has_its_places() {
    let project = Project::with_draft(&eagle3());
    let run = project.json_without_writing(
        "bench --max-prompts 8 --max-new-tokens 12 --repeats 2 --concurrency 3,1",
    );
    let run = run.finds(&[]).exits(0);
    assert_eq!(run.report.get("verdict"), None);
    let bench = &run.pair()["bench"];
    assert_eq!(column(&bench["levels"], "concurrency"), [1, 3]);
    assert_eq!(bench["conditions"]["hardware"]["device"], "cpu");
    assert_eq!(bench["conditions"]["tree"]["draft_tokens"], 4);

    for level in levels(&run) {
        let plain = &level["plain"];
        let pair = &level["pair"];
        assert_eq!(
            [
                &level["outputs"]["compared"],
                &level["outputs"]["different"]
            ],
            [8, 0]
        );
        assert_eq!(plain["output_tokens"], pair["output_tokens"]);
        assert!(plain["acceptance_length"].is_null() && mean(&pair["acceptance_length"]) > 1.5);
        let ratio = mean(&pair["tokens_per_second"]) / mean(&plain["tokens_per_second"]);
        assert!((mean(&level["speedup"]) - ratio).abs() < 1e-3);
        assert!(mean(&pair["first_token_ms"]) < mean(&pair["latency_ms"]));
        for phase in ["prefill", "draft", "tree_build", "verify", "draft_extend"] {
            assert!(pair["phases_ms"][phase].as_f64().unwrap() > 0.0, "{phase}");
        }
        assert_eq!(plain["phases_ms"]["draft"], 0.0);
        for part in ["weights", "working"] {
            assert!(pair["peak_memory"][part].as_u64() > plain["peak_memory"][part].as_u64());
        }
        assert_eq!(
            column(&level["categories"], "name"),
            ["chat", "code", "maths", "non-english"]
        );
        assert_eq!(level["row_selection"]["identical_output"], true);
    }
    let working = |level: &Value| level["plain"]["peak_memory"]["working"].as_u64();
    assert!(working(&levels(&run)[0]) < working(&levels(&run)[1]));
    let alone = &levels(&run)[0]["pair"];
    let phases = alone["phases_ms"].as_object().unwrap().values();
    assert!(
        phases.map(|ms| ms.as_f64().unwrap()).sum::<f64>() > 0.999 * mean(&alone["latency_ms"])
    );
}

#[test]
fn its_acceptance_length_is_that_of_generation() {
    let project = Project::with_draft(&standalone());
    let flags = "--prompts p.txt --max-new-tokens 10";
    project.write("p.txt", "a\nbb\nc\nd\ne\nf\n");
    let accepted = project
        .json(&format!("generate {flags}"))
        .results("accepted");
    let accepted = serde_json::from_value::<Vec<Vec<f64>>>(accepted.into())
        .unwrap()
        .concat();
    let expected = 1.0 + accepted.iter().sum::<f64>() / accepted.len() as f64;
    let run = project.json(&format!("bench {flags} --repeats 1")).exits(0);
    assert!((mean(&levels(&run)[0]["pair"]["acceptance_length"]) - expected).abs() < 1e-4);
}

#[test]
fn a_prompt_that_is_repeated_to_fill_a_batch_counts_once() {
    let project = Project::with_draft(&eagle3());
    let command = "bench --max-prompts 7 --max-new-tokens 16 --repeats 1 --concurrency 1,3";
    let run = project.json(command).exits(0);
    let [alone, together] = [0, 1].map(|level| &levels(&run)[level]["pair"]["acceptance_length"]);
    assert!(alone["low"].as_f64() < alone["high"].as_f64());
    assert_eq!(alone, together);
    assert_eq!(
        run.pair()["bench"]["conditions"]["prompts_repeated_at"],
        json!([3])
    );
}

#[test]
fn one_prompt_gives_no_interval_and_no_advice() {
    let project = Project::with_draft(&eagle3());
    let flags = "--max-prompts 1 --max-new-tokens 8 --repeats 1";
    let run = project.json(&format!("bench {flags}")).exits(0);
    let level = &levels(&run)[0];
    let category = &levels(&run)[0]["categories"][0];
    for figure in [
        &level["speedup"],
        &level["pair"]["acceptance_length"],
        &level["plain"]["tokens_per_second"],
        &category["speedup"],
        &category["pair"]["acceptance_length"],
    ] {
        assert!(
            figure["mean"].as_f64() > Some(0.0) && figure["low"].is_null(),
            "{figure}"
        );
    }
    assert_eq!(run.pair()["bench"]["recommendation"], "no-difference");
    for command in ["bench", "sweep --vary-steps 2"] {
        let run = project.run(&format!("{command} {flags} --fail-if-slower"));
        let run = run.exits(3).says("one prompt gives no interval");
        run.says("prompts were repeated to fill the batches at concurrency 1");
    }
}

#[test]
fn a_pair_that_fails_its_audit_gets_no_recommendation() {
    let project = Project::with_draft(&eagle3().with_card("acme/other"));
    project.hub.publish("acme/other", &sibling());
    for command in ["bench", "sweep"] {
        let run = project
            .json(command)
            .fails_with("provenance::other-target", &[]);
        assert_eq!(run.pair().get(command), None);
    }
}

#[test]
fn the_plain_target_can_stand_on_both_sides_and_a_disabled_pair_is_measured_with_its_draft() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[disabled]\nreason = \"slow\"");
    let run = project
        .json(&format!("bench --no-draft {BRIEFLY}"))
        .exits(0);
    let level = &levels(&run)[0];
    assert!(level["pair"]["acceptance_length"].is_null());
    assert_eq!(
        level["pair"]["peak_memory"]["weights"],
        level["plain"]["peak_memory"]["weights"]
    );
    project
        .run(&format!("bench --no-draft {BRIEFLY}"))
        .says("plain again");

    let run = project.json(&format!("bench {BRIEFLY}")).exits(0);
    assert!(mean(&levels(&run)[0]["pair"]["acceptance_length"]) > 1.0);
}

#[test]
fn unequal_lengths_are_flagged_before_any_time() {
    let flags = "--max-prompts 4 --repeats 1 --max-new-tokens 100 --temperature 1000";
    let run = Project::with_draft(&eagle3())
        .run(&format!("bench {flags}"))
        .exits(0);
    let place = |words| {
        run.stdout
            .find(words)
            .unwrap_or_else(|| panic!("{}", run.stdout))
    };
    assert!(place("output lengths are unequal") < place("speed-up  "));
    assert!(place("speed-up  ") < place("latency, ms"));
}

#[test]
fn question_files_and_conversations_work_as_they_are() {
    let project = Project::with_draft(&eagle3());
    let question = |id: usize| {
        let category = ["writing", "math"][id / 10];
        format!(
            "{}\n",
            json!({"question_id": id, "category": category, "turns": [format!("q{id}"), "And?"]})
        )
    };
    project.write("question.jsonl", (0..20).map(question).collect::<String>());
    let run = project
        .json(&format!("bench --prompts question.jsonl {BRIEFLY}"))
        .exits(0);
    assert_eq!(column(&levels(&run)[0]["categories"], "prompts"), [2, 2]);

    let chat = |text: &str| json!({"id": "x", "conversations": [{"from": "human", "value": text}, {"from": "gpt", "value": "no"}]});
    project.write(
        "sharegpt.json",
        json!([chat("a"), chat(&"long".repeat(200)), chat("b")]).to_string(),
    );
    let run = project
        .json(&format!("bench --prompts sharegpt.json {BRIEFLY}"))
        .exits(0);
    let conditions = &run.pair()["bench"]["conditions"];
    assert_eq!(
        [
            &conditions["prompt_set"]["count"],
            &conditions["prompts_too_long"]
        ],
        [2, 1]
    );
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let project = Project::with_draft(&eagle3());
    for (arguments, words) in [
        ("bench --concurrency 0", "--concurrency"),
        (
            "bench --max-new-tokens 600",
            "no prompt of smoke-1 leaves the target room",
        ),
        (
            "bench --adaptive --temperature 0.5",
            "needs greedy decoding",
        ),
        ("bench --adaptive --threshold 2", "a probability"),
        ("sweep --max-new-tokens 1", "nothing is drafted"),
        ("sweep --concurrency 1,2", "one --concurrency"),
        ("bench --format sarif", "terminal, json, markdown, html"),
    ] {
        project.run(arguments).exits(2).says(words);
    }
}

#[test]
fn a_result_is_attached_to_the_record_of_the_pair_that_was_measured() {
    let project = Project::with_draft(&eagle3());
    let bench = format!("bench {BRIEFLY} --record");
    project
        .json_without_writing(&bench)
        .exits(2)
        .says("holds no record");
    project.run("lock").exits(0);
    project
        .json_without_writing(&format!("{bench} --steps 2"))
        .exits(2)
        .says("is not that of record 1");

    let run = project
        .json(&format!("{bench} --adaptive --max-length 2"))
        .exits(0);
    let locked = project.record(1);
    let record = project.record(2);
    assert_eq!(record["bench"]["levels"], run.pair()["bench"]["levels"]);
    assert_eq!(record["bench"]["conditions"]["hardware"]["device"], "cpu");
    assert_eq!(record["bench"]["adaptive"]["predictor"].get("file"), None);
    assert_eq!(
        [&record["trial"], &record["tree"]],
        [&locked["trial"], &locked["tree"]]
    );
    project.json("verify --rerun").finds(&[]).exits(0);
    project.json_without_writing("lock").exits(0);
    project
        .run("show p")
        .says("the speed-up over the plain target");
}

#[test]
fn a_recorded_result_is_no_step_for_restore_to_undo() {
    let project = Project::locked("");
    for steps in [4, 5] {
        project.run(&format!("bench {BRIEFLY} --record")).exits(0);
        project
            .run(&format!(
                "upgrade p --steps {steps} --draft-tokens {}",
                steps + 1
            ))
            .exits(0);
    }
    for back_at in ["back at record 3", "back at record 1"] {
        project.run(&format!("bench {BRIEFLY} --record")).exits(0);
        project.run("restore").exits(0).says(back_at);
    }
    project.run(&format!("bench {BRIEFLY} --record")).exits(0);
    project.run("restore").exits(2).says("no earlier pair");
}
