//! The settings of public fault reports, on tiny models. docs/tensorrt-llm.md lists the outcomes.

use super::*;
use crate::support::dialects::{deepseek, qwen3_5};

#[test]
fn each_report_has_the_verdict_that_the_manual_gives() {
    let with = |mut file: Value, key: &str, value: Value| {
        file[key] = value;
        file
    };
    let eagle = || options(json!({"decoding_type": "Eagle"}));
    let three = || mtp(json!({"num_nextn_predict_layers": 3}));
    let qwen3_next = Model::fixture("families/targets/qwen3-next");
    for (report, target, file, exit) in [
        (10313, qwen3_next, three(), 1),
        (13361, qwen3_5(), three(), 3),
        (
            7878,
            deepseek(),
            with(three(), "guided_decoding_backend", json!("xgrammar")),
            3,
        ),
        (4708, deepseek(), with(three(), "tp_size", json!(8)), 3),
        (10396, target(), with(eagle(), "backend", json!("trt")), 3),
        (
            6827,
            target(),
            with(eagle(), "enable_trtllm_sampler", json!(true)),
            3,
        ),
        (11125, target(), eagle(), 0),
    ] {
        let run = check(&project(&target, &eagle3()), READ, &file, LINE);
        assert_eq!(
            run.exit,
            Some(exit),
            "{report}: {}{}",
            run.stdout,
            run.stderr
        );
        assert_eq!(exit == 1, run.stdout.contains("engine::target"), "{report}");
    }
}
