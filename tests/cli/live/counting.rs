//! The last step of an output counts as it does on the embedded runtime.

use serde_json::json;

use super::Served;
use crate::support::engine::{Launch, Quirk};
use crate::support::hub::sha256;
use crate::support::{Run, record_file, resealed};

impl Served {
    fn with_each_kind_of_counter(&self) -> [Launch; 3] {
        let by_request = self.vllm.clone().with(Quirk::CountsByRequest);
        [self.sglang.clone(), self.vllm.clone(), by_request]
    }
}

#[track_caller]
fn assert_counts(run: Run, length: f64, depths: [f64; 3]) {
    let run = run.exits(0);
    assert_eq!(run.mode()["acceptance_length"]["mean"], length);
    assert_eq!(run.mode()["rate_by_depth"], json!(depths));
}

/// Five steps accept 2, 0, 1, 1 and 2 drafts, and so end at the twelfth token.
#[test]
fn a_step_counts_whole_at_the_token_limit_and_only_up_to_an_end_token() {
    let served = Served::new();
    for launch in served.with_each_kind_of_counter() {
        let run = served.run("test --max-new-tokens 10", launch.clone());
        assert_counts(run, 11.0 / 5.0, [0.8, 0.4, 0.0]);
        let ending = |tokens| served.run("test", launch.clone().with(Quirk::EndsAfter(tokens)));
        assert_counts(ending(10), 9.0 / 5.0, [0.6, 0.2, 0.0]);
        assert_counts(ending(11), 10.0 / 5.0, [0.8, 0.2, 0.0]);

        let bench = "bench --max-new-tokens 10 --max-prompts 6 --repeats 1 --concurrency 2";
        let run = served
            .beside(bench, launch.clone(), launch.plain())
            .exits(0);
        let figures = &run.pair()["bench"]["levels"][0]["pair"];
        assert_eq!(figures["acceptance_length"]["mean"], 11.0 / 5.0);
    }
}

#[test]
fn a_record_whose_count_stopped_at_the_limit_shows_no_drop() {
    let served = Served::new();
    let project = &served.project;
    project.edit(
        "pairs/p/pair.toml",
        "max_new_tokens = 17",
        "max_new_tokens = 10",
    );
    served.run("lock", served.sglang.clone()).exits(0);
    let mut record = project.record(1);
    let mode = &mut record["trial"]["modes"][0];
    mode["acceptance_length"] = json!({"mean": 1.8, "low": 1.8, "high": 1.8});
    for prompt in mode["prompts"].as_array_mut().unwrap() {
        prompt["tokens"] = json!(9);
    }
    let text = resealed(record);
    project.write(&record_file(1), &text);
    project.write("pairs/p/head", format!("1 sha256:{}\n", sha256(text)));

    let run = served.run("verify --rerun", served.sglang.clone());
    let run = run.finds(&[]).exits(0);
    assert_eq!(run.pair()["comparisons"][0]["before"]["mean"], 1.8);
}
