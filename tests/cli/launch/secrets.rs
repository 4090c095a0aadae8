//! Secrets in an engine's settings, and which changes to those settings are drift.

use serde_json::json;

use super::project;
use crate::support::tiny::eagle3;
use crate::support::{PAIR_FILE, Project, record_file, resealed};

const SETTINGS: &str = r#"[engine]
name = "vllm"
version = "0.35.0"
args = [
  "--port", "8000", "--uvicorn-log-level=info",
  "--kv-transfer-config", '{"extra": {"db_pw": "s3cret a", "bytes_per_token": 64, "login": "amqp://me:s3cret/b@queue/1"}}',
  "--watermark-config.key", "5300031", "--watermark-config.algorithm", "dual_key_gumbel",
  "--speculative-config.draft_sample_method", "probabilistic",
]
env = { STORE = "Server=one;Pwd=s3cret c;Pool=4", VLLM_MULTI_STREAM_GEMM_TOKEN_THRESHOLD = "100000", LIB = "/opt/a/lib" }
[tree]
steps = 2"#;

fn locked() -> Project {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file(SETTINGS);
    project.run("lock --static").exits(0);
    project
}

#[test]
fn no_secret_reaches_a_record_an_export_or_a_report() {
    let project = locked();
    let mut all = project.read(&record_file(1));
    for command in [
        "show",
        "export --as vllm",
        "export --as in-toto",
        "export --as cyclonedx",
    ] {
        all += &project.run(command).exits(0).stdout;
    }
    project.edit(PAIR_FILE, "64", "32");
    project.edit(PAIR_FILE, "Pool=4", "Pool=5");
    for format in [
        "terminal", "json", "sarif", "junit", "github", "markdown", "html",
    ] {
        all += &format!(
            "{:?}",
            project
                .run(&format!("verify --static --format {format}"))
                .exits(1)
        );
    }
    project.edit(PAIR_FILE, "Pool=5\"", "Pool=5");
    all += &format!("{:?}", project.run("check").exits(2));
    assert!(!all.contains("s3cret") && !all.contains("5300031"), "{all}");
}

#[test]
fn a_changed_setting_is_drift_and_a_changed_secret_or_address_is_not() {
    let project = locked();
    let text = project.read(PAIR_FILE);
    let verify = |from: &str, to: &str| {
        project.write(PAIR_FILE, &text);
        project.edit(PAIR_FILE, from, to);
        project.json("verify --static")
    };
    for (from, to) in [
        ("64", "32"),
        ("queue/1", "queue/2"),
        ("Pool=4", "Pool=5"),
        ("100000", "200000"),
        ("/a/", "/b/"),
    ] {
        verify(from, to).exits(1).says("record::pair-file-differs");
    }
    for (from, to) in [
        ("s3cret", "an0ther"),
        ("5300031", "7"),
        ("env = {", "env = { HF_TOKEN = 'a',"),
    ] {
        assert!(
            !verify(from, to)
                .exits(0)
                .stdout
                .contains("record::harmless-change")
        );
    }

    let project = Project::with_draft(&eagle3());
    project
        .add_to_pair_file("[engine]\nname = 'sglang'\nargs = ['--port', '1', '--dtype', 'auto']");
    project.run("lock --static").exits(0);
    project.edit(PAIR_FILE, "'1'", "'2', '--host=::', '--enable-metrics'");
    project
        .json("verify --static")
        .passes_with("record::harmless-change");
    project.edit(PAIR_FILE, "'--host=::'", "'--max-running-requests=1'");
    project.json("verify --static").exits(1);
}

#[test]
fn a_record_that_was_redacted_the_earlier_way_verifies_and_shows_no_secret() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file(
        "[engine]\nname = 'sglang'\nargs = ['--model-loader-extra-config', '{\"rows_per_token\": 4, \"db_pass\": \"s3cret\"}']\n\
         env = { SGLANG_SIMULATE_ACC_TOKEN_MODE = 'fixed' }",
    );
    project.run("lock --static").exits(0);
    let mut record = project.record(1);
    let mut engine = record["engine"].clone();
    engine["args"][1] = json!(r#"{"rows_per_token": REDACTED, "db_pass": "s3cret"}"#);
    engine["env"]["SGLANG_SIMULATE_ACC_TOKEN_MODE"] = json!("REDACTED");
    (record["pair_file"]["engine"], record["engine"]) = (engine.clone(), engine);
    project.write(&record_file(1), resealed(record));
    project.remove("pairs/p/head");
    for command in [
        "verify --static",
        "show",
        "show --format json",
        "export --as in-toto",
        "export --as sglang",
    ] {
        let run = project.run(command).exits(0);
        assert!(!format!("{run:?}").contains("s3cret"), "{run:?}");
    }
}

#[test]
fn init_says_which_secrets_it_left_out_and_the_gate_passes_without_them() {
    let project = project();
    let line = "HF_TOKEN=s3cret vllm serve acme/tiny --spec-method eagle3 --spec-model 'my drafts/head' \
                --spec-tokens 2 --api-key a s3cret --kv-transfer-config '{\"x\": {\"queue_pass\": \"s3cret\", \"n\": 1}}'";
    let run = project.launch("init p --engine vllm@0.35.0", line).exits(0);
    let run = run.says("the secrets in HF_TOKEN, --api-key, --kv-transfer-config");
    assert!(!(run.stdout + &project.read(PAIR_FILE)).contains("s3cret"));
    project.run("lock --static").exits(0);
    project.json("verify --static --deny-warnings").exits(0);
}

#[test]
fn a_misspelt_key_that_ends_in_token_is_refused_by_its_name() {
    let line = r#"vllm serve acme/tiny -sc '{"method": "eagle3", "model": "my drafts/head", "num_speculative_tokens": 2, "spec_token": 3}'"#;
    project()
        .launch("check --engine vllm@0.35.0", line)
        .exits(1)
        .says("`spec_token`");
}

#[test]
fn a_reason_is_recorded_as_typed_but_for_a_credential() {
    let project = Project::with_draft(&eagle3());
    let reason = "Bearer tokens are off; first token: 80ms at /generate; password=s3cret";
    let mut lock = project.command("lock --static --reason");
    crate::support::Run::of(lock.arg(reason)).exits(0);
    assert_eq!(
        project.record(1)["reason"],
        reason.replace("s3cret", "REDACTED")
    );
}

fn with_a_file(engine: &str, name: &str, text: &str) -> Project {
    let project = Project::with_draft(&eagle3());
    project.write(name, text);
    project.add_to_pair_file(&format!(
        "[engine]\nname = 'sglang'\nversion = '1.0.1'\n{engine}"
    ));
    project.run("lock --static").exits(0);
    project
}

#[test]
fn a_settings_file_with_a_plain_password_stays_out_of_a_bundle() {
    let text = "chunk_size: 256\nstore:\n  password: >-\n    opensesame\n";
    let project = with_a_file(
        "env = { LMCACHE_CONFIG_FILE = 'cache.yml' }",
        "cache.yml",
        text,
    );
    project.json("verify --static").exits(0);
    assert_eq!(project.record(1)["named_files"][0]["redacted"], true);
    project.edit("cache.yml", "opensesame", "another");
    project.json("verify --static").exits(0);
    project.edit("cache.yml", "256", "128");
    project
        .json("verify --static")
        .exits(1)
        .says("record::files-differ");
}

#[test]
fn every_word_of_code_counts_even_beside_a_secret() {
    let text = "password = \"hunter22x\"\n";
    let project = with_a_file("env = { LD_PRELOAD = './hook.so' }", "hook.so", text);
    project.edit("hook.so", "22", "33");
    project
        .json("verify --static")
        .exits(1)
        .says("record::files-differ");
}
