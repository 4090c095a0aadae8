//! TensorRT-LLM's rules, on launch lines with a YAML file.

mod arguments;
mod drafts;
mod reports;
mod settings;

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run};

const READ: &str = "--engine tensorrt-llm@1.3.0rc3";
const LATER: &str = "--engine tensorrt-llm@1.3.0rc26";
const LINE: &str = "trtllm-serve acme/tiny --config o.yaml";

fn project(target: &Model, draft: &Model) -> Project {
    let project = Project::empty();
    project.hub.publish(TARGET, target);
    project.hub.publish("acme/head", draft);
    project
}

fn sound_project() -> Project {
    project(&target(), &eagle3())
}

/// The options of a sound EAGLE3 server, with these keys of its speculative config changed.
fn options(changes: Value) -> Value {
    let mut config = json!({
        "decoding_type": "Eagle3", "speculative_model": "acme/head", "max_draft_len": 3,
        "allow_advanced_sampling": true,
    });
    let keys = config.as_object_mut().unwrap();
    keys.extend(changes.as_object().unwrap().clone());
    keys.retain(|_, value| !value.is_null());
    json!({"speculative_config": config})
}

fn mtp(mut changes: Value) -> Value {
    changes["decoding_type"] = json!("MTP");
    changes["speculative_model"] = Value::Null;
    changes["max_draft_len"] = changes["max_draft_len"].clone();
    options(changes)
}

fn check(project: &Project, release: &str, options: &Value, line: &str) -> Run {
    project.write("o.yaml", options.to_string());
    project.launch(&format!("check {release}"), line)
}

/// `expected` has the codes of the engine's findings, and then the exit code.
#[track_caller]
fn assert_gives(run: &Run, expected: &str) {
    let findings = run.report["findings"].as_array().into_iter().flatten();
    let codes = findings.filter_map(|f| f["code"].as_str()?.strip_prefix("engine::"));
    let mut words = Vec::from_iter(codes.map(str::to_owned));
    words.dedup();
    words.push(run.exit.unwrap().to_string());
    assert_eq!(words.join(" "), expected, "{}{}", run.stdout, run.stderr);
}

#[test]
fn only_a_release_that_was_read_passes_or_fails() {
    let project = sound_project();
    let misspelled = options(json!({"max_draft_length": 3}));
    for (release, sound, faulty) in [
        (READ, "0", "flags 1"),
        (LATER, "newer-release 3", "newer-release not-audited 3"),
        (
            "--engine tensorrt-llm@1.3.0",
            "newer-release 3",
            "newer-release not-audited 3",
        ),
        (
            "--engine tensorrt-llm@1.3.0rc2",
            "not-audited 3",
            "not-audited 3",
        ),
        (
            "",
            "not-audited assumed-release 3",
            "not-audited assumed-release 3",
        ),
    ] {
        assert_gives(&check(&project, release, &options(json!({})), LINE), sound);
        assert_gives(&check(&project, release, &misspelled, LINE), faulty);
    }
    let pinned = format!("pip install tensorrt_llm==1.3.0rc3; {LINE}");
    assert_gives(&check(&project, "", &misspelled, &pinned), "flags 1");
}

#[test]
fn engines_lists_its_tables_and_claims_no_real_run() {
    let run = Project::empty().run("engines tensorrt-llm").exits(0);
    let run = run.says("1.3.0rc3").says("DraftTarget").says("glm4_moe");
    assert!(!run.stdout.contains("confirmed"), "{}", run.stdout);
}
