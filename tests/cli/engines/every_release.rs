//! `--engine NAME@all`, and the list of what each release has.

use serde_json::{Value, json};

use super::{CHAIN, args, check_with};
use crate::support::dialects::qwen3_head;
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run, column};

/// Such as `0.19.1 0.23.0 fail`. The newest release is `newest`, so that adding one changes nothing.
fn spans(project: &Project, run: &Run) -> Vec<String> {
    let engine = run.pair()["engine"]["name"].as_str().unwrap();
    let listed = project.json(&format!("engines {engine}")).report;
    let newest = listed["engines"][0]["releases"].as_array().unwrap().last();
    let line = |span: &Value| {
        let is_newest = Some(&span["last"]) == newest;
        let last = if is_newest {
            &json!("newest")
        } else {
            &span["last"]
        };
        format!("{} {last} {}", span["first"], span["verdict"]).replace('"', "")
    };
    let spans = run.pair()["releases"].as_array().unwrap();
    spans.iter().map(line).collect()
}

#[test]
fn each_span_has_the_verdict_that_its_releases_have_alone() {
    let project = Project::with_draft(&qwen3_head());
    let run = project.json("check --engine vllm@all").exits(1);
    let spans = run.pair()["releases"].as_array().unwrap();
    assert_eq!(spans[0]["verdict"], "fail");
    assert_eq!(spans.last().unwrap()["verdict"], "pass");
    for (span, end) in spans.iter().flat_map(|own| [(own, "first"), (own, "last")]) {
        let release = span[end].as_str().unwrap();
        let alone = project.json(&format!("check --engine vllm@{release}"));
        assert_eq!(alone.report["verdict"], span["verdict"], "{release}");
        let findings = column(&alone.report["findings"], "code");
        let reasons = column(&span["reasons"], "code");
        assert!(reasons.iter().all(|code| findings.contains(code)));
        assert_eq!(reasons.is_empty(), span["verdict"] == "pass");
    }
    project
        .run("check --engine vllm@all")
        .says("0.19.1 to 0.23.0       fail: vLLM 0.23.0 ")
        .says("fail: p passes only on 0.24.0 to ");
}

#[test]
fn only_a_pair_that_passes_on_every_release_exits_0() {
    let project = Project::with_draft(&eagle3());
    let run = project
        .json(&format!("check --engine sglang@ALL {CHAIN}"))
        .exits(0);
    assert_eq!(spans(&project, &run), ["0.4.10 newest pass"]);
    project
        .run(&format!("check --engine sglang@all {CHAIN}"))
        .says("passes on every known release");
    project
        .run("check --engine sglang@all --steps 0")
        .exits(1)
        .says("passes on no known release");
}

#[test]
fn a_launch_line_is_judged_on_every_release_whatever_its_image_is() {
    let project = Project::empty();
    let draft = "acme/head";
    project.hub.publish(TARGET, &target());
    project.hub.publish(draft, &eagle3().with_card(TARGET));
    // Some releases in the middle lack this flag.
    let line = format!(
        "docker run lmsysorg/sglang:v0.5.13 sglang serve --model-path {TARGET} \
         --speculative-algorithm EAGLE3 --speculative-draft-model-path {draft} \
         --speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4 \
         --hierarchical-sparse-attention-extra-config x"
    );
    let run = project.launch("check --engine sglang@all", &line).exits(1);
    let verdicts = spans(&project, &run);
    assert!(
        verdicts.contains(&"0.5.10 0.5.11 fail".to_owned()),
        "{verdicts:?}"
    );
    assert_eq!(verdicts.last().unwrap(), "0.5.12 newest pass");
    let finding = &run.report["findings"][0];
    let expected = json!([
        {"first": "0.4.10", "last": "0.5.7"},
        {"first": "0.5.10", "last": "0.5.11"},
    ]);
    assert_eq!(finding["releases"], expected);
    assert_eq!(finding["help"], "remove it, or use release 0.5.12 or later");
}

#[test]
fn all_is_refused_wherever_one_release_is_needed() {
    let project = Project::locked("--static");
    for command in [
        "test",
        "lock",
        "upgrade",
        "fix --output fixed",
        "export --as vllm",
    ] {
        let run = project.json_without_writing(&format!("{command} --engine vllm@all"));
        assert_eq!(run.exit, Some(2), "{command}");
    }
    project
        .run(&format!("init other --target {TARGET} --engine vllm@all"))
        .exits(2)
        .says("`init` needs one release of vllm");
    project
        .run("scan --engine vllm@all")
        .exits(2)
        .says("already judged on all");
    project
        .run("check --engine ollama@all")
        .exits(2)
        .says("knows no releases");
    check_with(&project, "vllm@all", "")
        .exits(2)
        .says("a pair is for one release");
}

#[test]
fn with_no_release_stated_a_finding_names_those_that_it_holds_for() {
    let project = Project::with_draft(&eagle3());
    let run = check_with(&project, "vllm@latest", &args("--grpc")).exits(0);
    let findings = run.report["findings"].as_array().unwrap();
    let is_older = |finding: &&Value| finding["code"] == "engine::older-release";
    let older = findings.iter().find(is_older).unwrap();
    assert_eq!(
        older["releases"],
        json!([{"first": "0.19.1", "last": "0.19.1"}])
    );
    run.says("has no `--grpc`; that is true of vLLM 0.19.1, and not of 0.20.0 to ");

    // What holds for every release names none.
    let run = check_with(&project, "vllm@latest", &args("--dtype bf16")).exits(1);
    assert_eq!(run.report["findings"][0].get("releases"), None);
}

#[test]
fn engines_lists_what_each_release_has() {
    let project = Project::empty();
    let all = project.json("engines").exits(0).report;
    let confirmed = column(&all["engines"], "confirmed");
    assert_eq!(
        confirmed,
        [
            json!("1.0.1"),
            json!("0.35.0"),
            json!("b11312"),
            Value::Null
        ]
    );
    let vllm = &all["engines"][1];
    assert!(
        vllm["releases"]
            .as_array()
            .unwrap()
            .contains(&json!("0.25.1"))
    );
    let methods = vllm["methods"].as_array().unwrap();
    let dflash = methods.iter().find(|method| method["name"] == "dflash");
    assert_eq!(dflash.unwrap()["releases"][0]["first"], "0.20.0");

    let on = |release: &str| project.run(&format!("engines sglang@{release}")).exits(0);
    assert!(!on("0.5.10").stdout.contains("DFlashDraftModel"));
    on("0.5.11")
        .says("DFlashDraftModel")
        .says("known defects:")
        .says(".py");
    for (name, cause) in [
        ("vlm", "the engines are"),
        ("vllm@0.10.0", "from 0.19.1"),
        ("vllm@99.0", "the newest that it knows"),
    ] {
        project.run(&format!("engines {name}")).exits(2).says(cause);
    }
}
