//! Launch lines, bills of materials and statements.

use std::process::Command;

use serde_json::json;

use crate::support::blocks::dspark;
use crate::support::dialects::{deepseek, dflash};
use crate::support::hub::sha256;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle, eagle3, retrained, standalone, target};
use crate::support::{PAIR_FILE, Project, Run, column, record_file};

fn locked_on_the_hub(target: &Model, draft: Option<Model>, flags: &str) -> Project {
    let project = Project::empty();
    project.hub.publish(TARGET, target);
    let draft = draft.map_or("", |draft| {
        project.hub.publish("acme/draft", &draft);
        "--draft acme/draft"
    });
    project
        .run(&format!("init p --target acme/tiny {draft} {flags}"))
        .exits(0);
    project.run("lock --static").exits(0);
    project
}

#[track_caller]
fn assert_round_trip(project: &Project, engine: &str) {
    let line = project
        .run(&format!("export --as {engine}"))
        .exits(0)
        .stdout;
    let release = if engine == "vllm" { "0.35.0" } else { "1.0.1" };
    let checked = project
        .launch(&format!("check --engine {engine}@{release}"), &line)
        .finds(&[])
        .exits(0);
    let record = project.record(1);
    for key in [
        "/method",
        "/taps",
        "/tree/effective",
        "/target/repo",
        "/target/commit",
        "/draft/repo",
        "/draft/commit",
    ] {
        assert_eq!(
            checked.pair().pointer(key),
            record.pointer(key),
            "{key} of {line}"
        );
    }
    let commits = json!({"target": record["target"]["commit"], "draft": record["draft"]["commit"]});
    assert_eq!(checked.pair()["effective"]["revision"], commits, "{line}");
}

#[test]
fn a_launch_line_gives_the_same_pair_back_after_the_branches_move() {
    for (model, draft, flags, engines) in [
        (target(), Some(eagle3()), "--steps 4", "sglang vllm"),
        (target(), Some(eagle3()), "--engine sglang", "sglang"),
        (
            target(),
            Some(eagle().of_class("LlamaForCausalLMEagle")),
            "",
            "sglang",
        ),
        (target(), Some(standalone()), "", "sglang vllm"),
        (target(), Some(dflash()), "", "sglang vllm"),
        (target(), Some(dspark("vanilla")), "", "sglang vllm"),
        (deepseek(), None, "", "sglang vllm"),
    ] {
        let project = locked_on_the_hub(&model, draft, flags);
        project.hub.publish(TARGET, &standalone());
        project.hub.publish("acme/draft", &retrained(1));
        engines
            .split(' ')
            .for_each(|engine| assert_round_trip(&project, engine));
    }
}

#[test]
fn a_pair_that_an_engine_cannot_run_gets_the_reason_and_no_line() {
    let refused = |project: &Project, flags: &str, words| {
        let run = project.run(&format!("export {flags}")).exits(1).says(words);
        assert_eq!(run.stdout, "");
    };
    let project = locked_on_the_hub(&target(), Some(eagle3()), "--topk 2 --draft-tokens 6");
    refused(&project, "--as vllm", "vLLM drafts one chain");
    refused(
        &project,
        "--as sglang --engine sglang@0.4.10",
        "has no `--speculative-draft-model-revision`",
    );
    refused(
        &locked_on_the_hub(&target(), Some(eagle()), ""),
        "--as sglang",
        "LlamaForCausalLMEagle is needed",
    );

    let project = Project::locked("--static");
    project.save("draft", &retrained(1));
    refused(&project, "--as vllm", "not as recorded");
}

#[test]
fn a_line_is_of_the_record_and_says_so_when_the_pair_file_is_not() {
    let project = Project::with_draft(&eagle3());
    project
        .run("export --as vllm")
        .exits(0)
        .says("never tested");
    project
        .run("export --as cyclonedx")
        .exits(2)
        .says("holds no record");
    project.run("lock --static").exits(0);
    project.add_to_pair_file("[tree]\nsteps = 5");
    project
        .run("export --as vllm -o line.sh")
        .exits(0)
        .says("has since changed `tree.steps`");
    assert!(
        project
            .read("line.sh")
            .contains("\"num_speculative_tokens\":3")
    );
}

#[cfg(unix)]
#[test]
fn a_shell_reads_every_word_of_a_line_as_it_was_meant() {
    let folder = "it's $(touch run) `x` é";
    let name = "a \"b\" $HOME; *";
    for (engine, program) in [("sglang", "python"), ("vllm", "vllm")] {
        let project = Project::with_draft(&eagle3());
        project.save(folder, &eagle3());
        project.edit(PAIR_FILE, "../../draft", &format!("../../{folder}"));
        let args = json!(["--served-model-name", name]);
        project.add_to_pair_file(&format!(
            "[engine]\nname = '{engine}'\nargs = {args}\nenv = {{ NOTE = {name:?} }}"
        ));
        project.run("lock --static").exits(0);

        let line = project
            .run(&format!("export --as {engine}"))
            .exits(0)
            .stdout;
        let script = format!("{program}() {{ printf '%s\\n' \"$NOTE\" \"$@\"; }}; {line}");
        let words = Run::of(project.prepare(Command::new("/bin/sh"), "-c").arg(script)).stdout;
        assert!(
            words.starts_with(name)
                && words.ends_with(&format!("\n{name}\n"))
                && words.contains(folder),
            "{words}"
        );
        assert!(!project.path("run").exists());
        let checked = project.launch("check", &line).exits(0);
        assert!(
            checked.pair()["draft"]["path"]
                .as_str()
                .unwrap()
                .ends_with(folder)
        );
    }
}

fn model_digest(model: &Model) -> String {
    let digests = model
        .files()
        .into_values()
        .flat_map(|bytes| hex::decode(sha256(bytes)).unwrap());
    sha256(digests.collect::<Vec<u8>>())
}

#[test]
fn a_bill_of_materials_has_both_models_and_the_measurement() {
    let project = Project::locked("");
    let bom = project.run("export --as cyclonedx").exits(0).report;
    let record = project.record(1);
    let target_entry = &bom["components"][0];
    let draft = &bom["components"][1];
    let commit = record["target"]["commit"].as_str().unwrap();
    assert_eq!(
        target_entry["purl"],
        format!("pkg:huggingface/acme/tiny@{commit}")
    );
    assert_eq!(
        target_entry["hashes"][0]["content"],
        model_digest(&target())
    );
    assert_eq!(
        column(&draft["components"], "name"),
        ["README.md", "config.json", "model.safetensors"]
    );
    assert_eq!(
        bom["dependencies"][1],
        json!({"ref": "draft", "dependsOn": ["target"]})
    );
    let length = &record["trial"]["modes"][0]["acceptance_length"];
    let metric = &draft["modelCard"]["quantitativeAnalysis"]["performanceMetrics"][0];
    assert_eq!(metric["value"], length["mean"].to_string());
    assert_eq!(
        metric["confidenceInterval"]["lowerBound"],
        length["low"].to_string()
    );
}

#[test]
fn a_statement_says_passed_only_of_a_pair_that_ran_cleanly() {
    let project = Project::locked("--static");
    let statement = || project.run("export --as in-toto").exits(0).report;
    let predicate = &statement()["predicate"];
    assert_eq!(
        (&predicate["result"], &predicate["warnedTests"]),
        (&json!("WARNED"), &json!(["record::static"]))
    );

    project.run("lock").exits(0);
    let passed = statement();
    assert_eq!(passed["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(passed["predicate"]["result"], "PASSED");
    assert_eq!(
        passed["subject"][1]["digest"],
        json!({"sha256": model_digest(&eagle3())})
    );
    assert_eq!(
        passed["predicate"]["configuration"][0]["digest"]["sha256"],
        sha256(project.read(&record_file(2)))
    );

    project.run("upgrade --disable --reason slower").exits(0);
    assert_eq!(
        statement()["predicate"]["warnedTests"],
        json!(["policy::disabled"])
    );
}
