//! Where a finding points, in each format, and what an excerpt shows.

use std::fs::File;

use serde_json::Value;

use super::{DRAFT, project};
use crate::support::Run;
use crate::support::tiny::{TARGET, eagle3};

const SCAN: &str = "scan deploy --engine sglang@1.0.1";

/// The file and line of the deployment that the first finding with `code` points at.
#[track_caller]
fn place(run: &Run, code: &str) -> String {
    let mut findings = run.report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["code"] == code);
    let mut places = finding.expect(&run.stdout)["locations"]
        .as_array()
        .unwrap()
        .iter();
    let place = places.find(|place| place["side"] == "deployment").unwrap();
    format!("{}:{}", place["file"].as_str().unwrap(), place["line"])
}

#[test]
fn a_finding_points_at_the_very_flag_variable_or_model() {
    let (project, serve) = project();
    let broken = project.hub.publish(DRAFT, &eagle3().without("fc.weight"));
    let (start, _) = serve.rsplit_once(' ').unwrap();
    let tree = "--speculative-num-steps 1 --speculative-eagle-topk 2 \\\n  \
        --speculative-num-draft-tokens 9";
    for (script, code, line) in [
        (serve.replace("EAGLE3", "EAGLE"), "method::mismatch", 2),
        (format!("{start} main"), "revision::unpinned", 4),
        (format!("{start} {broken}"), "tensors::missing", 3),
        (format!("{serve} \\\n  {tree}"), "tree::bounds", 6),
        (
            format!("{serve} \\\n  --no-such-flag"),
            "engine::unknown-flag",
            5,
        ),
        (format!("{serve} \\\n  --tp $GPUS"), "engine::unresolved", 5),
        (
            format!("\nexport SGLANG_SIMULATE_ACC_LEN=3\n{serve}"),
            "engine::simulated",
            2,
        ),
        (
            format!("\npip install sglang==9.0.0\n{serve}"),
            "engine::newer-release",
            2,
        ),
    ] {
        project.write("deploy/chat.sh", script);
        assert_eq!(place(&project.json(SCAN), code), format!("chat.sh:{line}"));
    }
}

#[test]
fn a_key_of_an_engines_yaml_is_shown_in_that_file() {
    let (project, _) = project();
    project.write("deploy/chat.sh", "vllm serve --config chat.yaml");
    let config = format!(
        "model: {TARGET}\nspeculative-config:\n  method: eagle3\n  model: {DRAFT}\n  \
         num_speculative_tokens: 2\n  draft_length: 2\n"
    );
    project.write("deploy/chat.yaml", config);
    let run = project.json("scan deploy");
    assert_eq!(place(&run, "engine::flags"), "chat.yaml:6");
    assert_eq!(place(&run, "revision::unpinned"), "chat.yaml:1");
    assert_eq!(run.verdicts(), ["chat.sh fail"]);
}

fn compose(environment: &str) -> String {
    format!(
        "services:\n  chat:\n    image: lmsysorg/sglang:v1.0.1\n    environment: [{environment}]\n    \
         command: sglang serve {TARGET} --speculative-draft-model-path {DRAFT}\n      \
         --api-key hunter2 --speculative-algorithm ${{METHOD}} --admin-api-key hunter2\n"
    )
}

#[test]
fn each_format_has_the_line_of_a_value_that_came_through_another_file() {
    let (project, _) = project();
    project.write("deploy/my stack/compose.yaml", compose(""));
    project.write("deploy/my stack/.env", "# ours\nMETHOD=EAGLE\n");
    let format = |name| project.run(&format!("{SCAN} --format {name}")).exits(1);
    assert_eq!(
        place(&format("json"), "method::mismatch"),
        "my stack/.env:2"
    );
    format("terminal").says("deploy/my stack/.env:2:8");
    format("github").says("::error file=deploy/my stack/.env,line=2,col=8,");
    format("markdown")
        .says("| deploy/my stack/compose.yaml:")
        .says("my stack/.env:2");
    format("html").says("<td>chat</td>").says(".env:2");
    format("junit").says("<testsuite name=\"deploy/my stack/compose.yaml (chat)\"");
    let sarif: Value = format("sarif").report;
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "deploy/my%20stack/.env");
    assert_eq!(
        [&place["region"]["startLine"], &place["region"]["endColumn"]],
        [2, 13]
    );
}

#[test]
fn no_format_shows_a_secret_on_the_line_of_a_finding_or_near_it() {
    let (project, _) = project();
    project.write(
        "deploy/compose.yaml",
        compose("DOOR=hunter2, HF_TOKEN=hunter2"),
    );
    project.write(
        "deploy/.env",
        "ABOVE=hunter2\nMETHOD=EAGLE # hunter2\nBELOW=hunter2\n",
    );
    let url = "https://me:hunter2hunter2hunter2hunter2@models.example.com";
    let script = format!(
        "A=hunter2 vllm serve {TARGET} --api-key hunter2 --no-such-flag -sc \
         '{{\"method\": \"eagle3\", \"model\": \"{DRAFT}\", \"password\": \"hunter2\"}}' &\n\
         vllm serve {url}/t --spec-method mtp &\n\
         vllm serve a/t -sc '{{\"api_key\": \"hunter2\", method: 1}}'\n"
    );
    project.write("deploy/serve.sh", script);
    for format in [
        "terminal", "json", "sarif", "junit", "github", "markdown", "html",
    ] {
        let run = project.run(&format!("{SCAN} --format {format}")).exits(1);
        assert!(!format!("{run:?}").contains("hunter2"), "{}", run.stdout);
    }
    assert!(!project.run("scan deploy --list").stdout.contains("hunter2"));
    project
        .run(SCAN)
        .says("METHOD=EAGLE")
        .says("--no-such-flag");
}

#[test]
fn standard_input_and_paths_inside_each_other_are_read_once() {
    let (project, _) = project();
    project.write(
        "deploy/compose.yaml",
        compose("").replace("${METHOD}", "EAGLE"),
    );
    let piped = |arguments: &str| {
        let input = File::open(project.path("deploy/compose.yaml")).unwrap();
        Run::of(project.command(arguments).stdin(input)).exits(1)
    };
    assert_eq!(piped("scan - --format json").servers()[0]["name"], "chat");
    piped("scan - --format github").says(",line=6,");
    let run = project.json("scan deploy/compose.yaml deploy .");
    assert_eq!(run.verdicts(), ["deploy/compose.yaml fail"]);
}

/// A leader and its workers, which download the draft and take their method from a ConfigMap.
fn leader_and_workers(leaders: &str, workers: &str) -> String {
    let template = |flags: &str| {
        format!(
            "      spec:
        volumes: [{{name: drafts, emptyDir: {{}}}}]
        initContainers:
          - image: python
            command: [hf, download, {DRAFT}, --local-dir, /drafts/head]
            volumeMounts: [{{name: drafts, mountPath: /drafts}}]
        containers:
          - image: lmsysorg/sglang:v1.0.1
            envFrom: [{{configMapRef: {{name: settings}}}}]
            volumeMounts: [{{name: drafts, mountPath: /drafts}}]
            command: [sglang, serve, {TARGET}, --speculative-algorithm, $(METHOD)]
            args: [--speculative-draft-model-path, /drafts/head, {flags}]
"
        )
    };
    format!(
        "apiVersion: leaderworkerset.x-k8s.io/v1\nkind: LeaderWorkerSet\nmetadata: {{name: chat}}\nspec:\n  \
         leaderWorkerTemplate:\n    leaderTemplate:\n{}    workerTemplate:\n{}",
        template(leaders),
        template(workers)
    )
}

#[test]
fn a_download_and_a_config_map_have_their_own_lines_and_workers_serve_the_leaders_pair() {
    let (project, _) = project();
    let settings =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  METHOD: EAGLE\n";
    project.write("deploy/settings.yaml", settings);
    let scan = |leaders, workers| {
        project.write("deploy/chat.yaml", leader_and_workers(leaders, workers));
        project.json(SCAN)
    };
    let run = scan("--node-rank=0", "--node-rank=1").exits(1);
    assert_eq!(place(&run, "method::mismatch"), "settings.yaml:5");
    let findings = run.report["findings"].as_array().unwrap().iter();
    let unpinned = findings.filter(|finding| finding["code"] == "revision::unpinned");
    let lines = Vec::from_iter(unpinned.map(|finding| &finding["locations"][0]["line"]));
    assert_eq!(lines, [17, 11]);

    project.edit("deploy/settings.yaml", "EAGLE", "EAGLE3");
    scan("--tool-call-parser=qwen", "")
        .exits(0)
        .says("differ in --tool-call-parser");
    scan("", "--revision=other")
        .exits(3)
        .says("differ in --revision");
}
