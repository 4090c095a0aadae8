//! Launch lines as operators have them, and the commands that need no pair.

mod scripts;
mod secrets;

use serde_json::json;

use crate::support::dialects::{deepseek, speculators};
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{PAIR_FILE, Project, column};

fn project() -> Project {
    let project = Project::empty();
    project.hub.publish(TARGET, &target());
    project.save("my drafts/head", &eagle3());
    project
}

#[test]
fn every_form_of_a_line_gives_the_same_pair() {
    let project = project();
    let tree =
        "--speculative-num-steps 2 --speculative-eagle-topk 1 --speculative-num-draft-tokens 3";
    let flags = format!(
        "--speculative-algorithm EAGLE3 --speculative-draft-model-path './my drafts/head' {tree}"
    );
    let config =
        r#"{"method": "eagle3", "model": "./my drafts/head", "num_speculative_tokens": 2}"#;
    let mounted = |text: &str| text.replace("./my drafts", "/models");
    let lines = [
        format!("python -m sglang.launch_server --model-path acme/tiny {flags}"),
        format!(
            "#!/bin/sh\nexport M=acme/tiny\nnohup /usr/bin/python3 -m sglang.launch_server \
                 \\ \r\n  --model=${{M}} \\\n  {flags} > log 2>&1 &"
        ),
        format!("CUDA_VISIBLE_DEVICES=0 uv run sglang serve acme/tiny \\ {flags} | tee log"),
        format!(
            "docker run --gpus all -v \"$PWD/my drafts:/models:ro\" -e A=1 \
                 lmsysorg/sglang:latest python3 -m sglang.launch_server --model \
                 acme/tiny {}",
            mounted(&flags)
        ),
        format!(
            "sudo docker run lmsysorg/sglang bash -c \"sglang serve --model-path acme/tiny \
                 {flags}\""
        ),
        format!("vllm serve -tp 1 acme/tiny --speculative-config '{config}'"),
        format!(
            "CMD {}",
            json!(["vllm", "serve", "acme/tiny", "-sc", config])
        ),
        format!(
            "python -m vllm.entrypoints.openai.api_server --model acme/tiny \
                 --speculative_config='{config}'"
        ),
        format!(
            "docker run --volume='./my drafts':/models vllm/vllm-openai --model acme/tiny \
                 -sc '{}'",
            mounted(config)
        ),
        "vllm serve acme/tiny --spec-method eagle3 --spec-model 'my drafts/head' \
         --spec-tokens 2"
            .into(),
        "vllm serve acme/tiny -sc.method eagle3 --speculative-config.model='my drafts/head' \
         -sc.num_speculative_tokens 2"
            .into(),
    ];
    for line in lines {
        let run = project
            .launch("check", &line)
            .finds(&["revision::unpinned", "engine::assumed-release"])
            .exits(0);
        assert_eq!(
            (&run.pair()["name"], &run.pair()["method"]),
            (&json!("head"), &json!("EAGLE3")),
            "{line}"
        );
        assert_eq!(
            run.pair()["tree"]["effective"],
            json!({"steps": 2, "topk": 1, "draft_tokens": 3}),
            "{line}"
        );
    }
}

#[test]
fn the_images_tag_gives_the_release_and_the_flag_wins() {
    let line = "docker run vllm/vllm-openai:v0.25.1-cu130 acme/tiny --spec-method eagle3 \
                --spec-model 'my drafts/head' --spec-tokens 2";
    let release = |flags| project().launch(flags, line).pair()["effective"]["release"].clone();
    assert_eq!(
        [
            release("check"),
            release("check --engine vllm"),
            release("check --engine vllm@0.31.0")
        ],
        ["0.25.1", "0.25.1", "0.31.0"]
    );
    project().launch("check --engine sglang", line).exits(2);
}

#[test]
fn a_line_is_never_run_and_what_is_no_pair_is_said_to_be_so() {
    let project = project();
    for (line, cause) in [
        ("touch ran", "neither SGLang nor vLLM"),
        (
            "vllm serve $(touch ran) -sc '{\"method\": \"mtp\"}'",
            "variable",
        ),
        ("vllm serve acme/tiny --enforce-eager $EXTRA", "`$EXTRA`"),
        ("vllm serve acme/tiny\n  --dtype half", "backslash"),
        ("vllm serve acme/a &\nvllm serve acme/b", "2 servers"),
        ("vllm serve acme/tiny", "no speculative method"),
        (
            "vllm serve acme/tiny -sc '{method: 1}'",
            "not a JSON object",
        ),
        (
            "vllm serve acme/tiny -sc '{\"method\": \"ngram\"}'",
            "no draft model",
        ),
        (
            "sglang serve --model-path acme/tiny",
            "--speculative-algorithm",
        ),
        ("sglang serve --model-path 'acme/tiny", "quote"),
        (
            "sglang serve acme/tiny --speculative-algorithm EAGLE --speculative-num-steps three",
            "whole number",
        ),
    ] {
        project.launch("check", line).exits(2).says(cause);
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn with_no_draft_path_the_engine_opens_the_target_again() {
    let project = project();
    let line = |algorithm| format!("sglang serve acme/tiny --speculative-algorithm {algorithm}");
    project.launch("check", &line("EAGLE")).fails_with(
        "method::no-mtp",
        &["--speculative-draft-model-path` is missing"],
    );
    project.launch("check", &line("EAGLE3")).fails_with(
        "method::plain-model",
        &["--speculative-draft-model-path` is missing"],
    );
    for (line, missing) in [
        (line("DFLASH"), "--speculative-draft-model-path` is missing"),
        (
            line("STANDALONE"),
            "--speculative-draft-model-path` is missing",
        ),
        (
            "vllm serve acme/tiny --spec-method eagle3 --spec-tokens 2".into(),
            "`model` key",
        ),
        (
            "vllm serve acme/tiny --spec-method draft_model --spec-tokens 2".into(),
            "`model` key",
        ),
    ] {
        project.launch("check", &line).exits(1).says(missing);
    }
    project.hub.publish(TARGET, &deepseek());
    for algorithm in ["EAGLE", "NEXTN"] {
        let run = project.launch("check", &line(algorithm)).exits(0);
        assert_eq!(
            (&run.pair()["method"], &run.pair()["effective"]["method"]),
            (&json!("NEXTN"), &json!("EAGLE"))
        );
    }
}

#[test]
fn serving_a_speculator_serves_its_verifier() {
    let project = project();
    let commit = project.hub.publish("acme/head", &speculators());
    let run = project.launch("check", "vllm serve acme/head").exits(0);
    assert_eq!(
        (&run.pair()["target"]["repo"], &run.pair()["draft"]["repo"]),
        (&json!(TARGET), &json!("acme/head"))
    );
    project
        .launch(
            "check",
            &format!("vllm serve acme/head --revision {commit}"),
        )
        .fails_with("engine::revision", &["verifier"]);
}

#[test]
fn init_pins_a_line_and_keeps_no_key() {
    let project = project();
    let commit = project.hub.publish("acme/head", &eagle3());
    let line = "HF_TOKEN=s3cret SGLANG_ENABLE_SPEC_V2=1 MY_KEY=s3cret sglang serve acme/tiny --api-key s3cret --admin-api-key=s3cret \
                --speculative-algorithm EAGLE3 --speculative-draft-model-path acme/head --dtype bfloat16";
    let runs = [
        project.launch("check", line).exits(0),
        project
            .launch("init p --engine sglang@0.5.13", line)
            .exits(0),
        project.json("lock --static").finds(&[]),
    ];
    let text = project.read(PAIR_FILE);
    assert!(
        !format!(
            "{runs:?}{text}{}",
            project.read("pairs/p/records/0001.json")
        )
        .contains("s3cret")
    );
    let file: toml::Table = text.parse().unwrap();
    let expected = json!({"name": "sglang", "version": "0.5.13", "args": ["--dtype", "bfloat16"], "env": {"SGLANG_ENABLE_SPEC_V2": "1"}});
    assert_eq!(json!(file["engine"]), expected);
    assert_eq!(
        json!(file["draft"]),
        json!({"repo": "acme/head", "revision": commit})
    );
}

#[test]
fn a_pair_files_arguments_may_repeat_its_tree_and_may_not_contradict_it() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[engine]\nname = 'vllm'\nargs = ['--spec-tokens', '2']");
    assert_eq!(
        project.json("check").exits(0).pair()["tree"]["effective"]["steps"],
        2
    );
    project.add_to_pair_file("[tree]\nsteps = 3");
    project
        .json("check")
        .exits(2)
        .says("another method or tree");
}

#[test]
fn explain_gives_the_harm_an_example_and_the_fix() {
    let project = Project::empty();
    project
        .run("explain vocab::d2t-absolute")
        .exits(0)
        .says("harm")
        .says("example")
        .says("Subtract each entry's index");
    project
        .run("explain hidden-width")
        .exits(2)
        .says("interface::hidden-width");
    assert!(
        column(&project.json("explain").report["explanations"], "code")
            .contains(&json!("engine::dtype"))
    );
}

#[test]
fn suggest_lists_the_catalogues_drafts_with_no_request() {
    let project = Project::empty();
    let run = project
        .run("suggest https://huggingface.co/qwen/qwen3-8b")
        .exits(0);
    run.says("AngelSlim/Qwen3-8B_eagle3\n")
        .says("z-lab/Qwen3-8B-DFlash-b16 (only suggested");
    project
        .run("suggest Qwen/Qwen3-8B-FP8")
        .says("(for Qwen/Qwen3-8B,");
    assert_eq!(
        project.json("suggest acme/tiny").exits(0).report["suggestions"],
        json!([])
    );
    assert_eq!(project.hub.take_requests().len(), 0);
}

#[test]
fn a_script_gives_the_engine_what_a_shell_would() {
    let project = project();
    let serve = "sglang serve acme/tiny --speculative-algorithm EAGLE3 \
                 --speculative-draft-model-path 'my drafts/head'";
    let lossy = "--speculative-accept-threshold-acc 0.5";
    let fake = "SGLANG_SIMULATE_ACC_LEN=3";
    for (script, exit) in [
        (
            format!(
                "pkill -f sglang.launch_server\n{serve} --port $PORT &\nbench {lossy} -u me:s3cret"
            ),
            0,
        ),
        (format!("args=''; args+=' {lossy}'; {serve} $args"), 1),
        (
            format!("EXTRA=(\n{lossy}\n)\n({serve} 2>&1 \"${{EXTRA[@]}}\"&)"),
            1,
        ),
        (format!("ssh box \"{serve} {lossy}\""), 1),
        (
            format!("{serve} --api-key s3cret --api s3cret --x.password s3cret {lossy}"),
            1,
        ),
        (format!("export {fake}; {serve}"), 1),
        (format!("{fake}; {serve}"), 0),
        (
            format!("export {fake}; unset SGLANG_SIMULATE_ACC_LEN; {serve}"),
            0,
        ),
        (
            format!("export {fake}; docker run lmsysorg/sglang {serve}"),
            0,
        ),
        (
            format!("export {fake}; docker run -e SGLANG_SIMULATE_ACC_LEN lmsysorg/sglang {serve}"),
            1,
        ),
        (
            format!("cd 'my drafts' && {}", serve.replace("my drafts/", "./")),
            0,
        ),
    ] {
        let run = project.launch("check", &script).exits(exit);
        assert!(!run.stdout.contains("s3cret"), "{script}");
    }
    let vllm =
        "vllm serve acme/tiny --spec-method eagle3 --spec-model 'my drafts/head' --spec-tokens 2";
    project
        .launch("check", &format!("{vllm} --api-key s3cret -tp 3"))
        .fails_with("engine::flags", &["size of 3"]);
}

#[test]
fn vllm_goes_by_the_name_inside_the_container() {
    let project = project();
    project.save("x_eagle3", &eagle3());
    let line = |inside: &str| {
        format!(
            "docker run -v ./x_eagle3:{inside} vllm/vllm-openai acme/tiny --spec-model {inside} \
             --spec-tokens 2"
        )
    };
    project.launch("check", &line("/x_eagle3")).exits(0);
    project
        .launch("check", &line("/draft"))
        .fails_with("engine::method", &["draft_model"]);
}

#[test]
fn init_does_not_change_what_was_typed() {
    let project = project();
    let serve = "sglang serve acme/tiny --speculative-draft-model-path 'my drafts/head' \
                 --speculative-algorithm";
    for (name, release, algorithm, exit) in [
        ("a", "1.0.1", "DFLY", 3),
        ("b", "0.5.11", "eagle3", 1),
        ("c", "0.5.12", "EAGLE3", 1),
    ] {
        let line = format!("{serve} {algorithm}");
        let engine = format!("--engine sglang@{release}");
        project
            .launch(&format!("check {engine}"), &line)
            .exits(exit);
        project
            .launch(&format!("init {name} {engine}"), &line)
            .exits(i32::from(exit == 1));
        project.json(&format!("check {name}")).exits(exit);
    }
}
