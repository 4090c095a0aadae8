//! The comparison with what TensorRT-LLM's own argument classes answered.

use super::*;
use crate::support::dialects::deepseek;
use crate::support::repository_path;
use crate::support::tiny::standalone;

#[test]
fn a_config_passes_only_if_its_classes_take_it_at_the_length_that_we_report() {
    let project = sound_project();
    project.hub.publish("acme/small", &standalone());
    project.hub.publish("acme/moe", &deepseek());
    let answers = std::fs::read_to_string(repository_path("fixtures/trtllm/arguments.jsonl"));
    let mut counts = [0; 2];
    for answer in answers.unwrap().lines() {
        let answer: Value = serde_json::from_str(answer).unwrap();
        let config = &answer["config"];
        let is_mtp = config["speculative_model"].is_null() && config["max_draft_len"] != 3
            || config["num_nextn_predict_layers"] == 3;
        let line = if is_mtp {
            LINE.replace("tiny", "moe")
        } else {
            LINE.to_owned()
        };
        let run = check(
            &project,
            READ,
            &json!({"speculative_config": config}),
            &line,
        );
        let said = format!("{answer}\n{}{}", run.stdout, run.stderr);
        let is_overruled = config["max_draft_len"]
            .as_u64()
            .is_some_and(|asked| answer["drafts"] != asked);
        let has_an_unused_draft = is_mtp && config["speculative_model_dir"].is_string();
        if answer["drafts"].is_null() || is_overruled || has_an_unused_draft {
            assert!([1, 2].contains(&run.exit.unwrap()), "{said}");
        } else {
            assert_eq!(run.exit, Some(0), "{said}");
            assert_eq!(
                run.pair()["effective"]["tree"]["steps"],
                answer["drafts"],
                "{said}"
            );
        }
        counts[usize::from(run.exit == Some(0))] += 1;
    }
    assert_eq!(counts, [45, 15]);
}
