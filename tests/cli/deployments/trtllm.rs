//! The gate, `sync`, `upgrade` and `export` on a server whose speculation is in a YAML file.

use super::Site;
use crate::support::Project;
use crate::support::dialects::deepseek;

const SCRIPT: &str = "pip install tensorrt_llm==1.3.0rc3
hf download acme/tiny-eagle3 --revision @D --local-dir /models/draft
trtllm-serve acme/tiny --revision @T --port 8000 --tp_size 2 --config options.yaml
";
const OPTIONS: &str = "enable_autotuner: false
kv_cache_config:
  enable_block_reuse: false
speculative_config:
  decoding_type: Eagle  # the older name
  speculative_model_dir: /models/draft
  max_draft_len: 3
  allow_advanced_sampling: true
";

fn locked() -> Site {
    let site = Site::with("serve.sh", SCRIPT);
    site.write("options.yaml", OPTIONS);
    site.json("scan").finds(&[]).exits(0);
    site.run("init p --from serve.sh").exits(0);
    site.run("lock --static").exits(0);
    site.verify().finds(&[]).exits(0);
    site
}

#[test]
fn the_gate_sees_each_change_and_sync_undoes_it_in_place() {
    let site = locked();
    let other = "0".repeat(40);
    for (file, from, to) in [
        ("options.yaml", "max_draft_len: 3", "max_draft_len: 5"),
        ("options.yaml", "sampling: true", "sampling: false"),
        ("options.yaml", "reuse: false", "reuse: true"),
        ("serve.sh", "--tp_size 2", "--tp_size 1"),
        ("serve.sh", &site.draft, &other),
        ("serve.sh", "1.3.0rc3", "1.3.0rc9"),
    ] {
        let before = site.read(file);
        site.edit(file, from, to);
        site.verify().exits(1);
        site.run("sync").exits(0);
        assert_eq!(site.read(file), before, "{to}");
    }
    for (from, to) in [
        ("Eagle ", "eagle3 "),
        ("speculative_model_dir", "pytorch_weights_path"),
        (
            "  max_draft_len",
            "  speculative_model: /models/draft\n  max_draft_len",
        ),
        ("enable_autotuner: false", ""),
    ] {
        site.verify_with("options.yaml", from, to).exits(1);
    }
}

#[test]
fn an_upgrade_reaches_the_yaml_file_and_an_unread_release_is_unproven() {
    let site = locked();
    site.run("upgrade p --steps 2 --static").exits(0);
    site.run("sync").exits(0);
    assert_eq!(
        site.read("options.yaml"),
        OPTIONS.replace("len: 3", "len: 2")
    );
    site.verify().exits(0);
    let later = site.json("upgrade p --engine tensorrt-llm@1.3.0rc9 --static");
    later.says("engine::newer-release").exits(3);
}

#[test]
fn an_exported_line_pins_the_draft_by_a_folder_and_reads_back() {
    let site = locked();
    let line = site.run("export --as tensorrt-llm").exits(0).stdout;
    let expected = r#"hf download acme/tiny-eagle3 --revision @D --local-dir ./draft-@D && printf '%s\n' '{"speculative_config":{"decoding_type":"Eagle3","speculative_model":"./draft-@D","max_draft_len":3,"allow_advanced_sampling":true},"enable_autotuner":false,"kv_cache_config":{"enable_block_reuse":false}}' > draftlock-trtllm.yaml && trtllm-serve acme/tiny --revision @T --port 8000 --tensor_parallel_size 2 --config draftlock-trtllm.yaml"#;
    assert_eq!(line.trim(), site.filled(expected));
    site.write(
        "serve.sh",
        format!("pip install tensorrt_llm==1.3.0rc3\n{line}"),
    );
    site.verify().finds(&[]).exits(0);
}

#[test]
fn a_draft_that_is_given_by_its_name_fails_as_unpinned_unless_that_is_allowed() {
    let site = locked();
    site.edit("options.yaml", "/models/draft", "acme/tiny-eagle3");
    let floating = site.read("options.yaml");
    site.verify()
        .says("hf download --revision")
        .fails_with("deployment::unpinned", &["draft"]);
    site.run("sync").says("name its folder").exits(1);
    assert_eq!(site.read("options.yaml"), floating);

    // The pair file of such a server has a commit, which the server is never given.
    site.remove("pairs");
    site.run("init p --from serve.sh");
    site.run("lock --static").exits(0);
    site.verify().fails_with("deployment::unpinned", &["draft"]);
    site.add_to_pair_file(
        "[[allow]]\ncode = 'deployment::unpinned'\nreason = 'our mirror is frozen'",
    );
    site.run("lock --static").exits(0);
    site.verify().exits(0);
}

#[test]
fn a_server_that_dynamo_starts_is_unproven_whichever_line_was_adopted() {
    const DYNAMO: &str = "python3 -m dynamo.trtllm --model-path";
    let site = locked();
    site.edit("serve.sh", "trtllm-serve", DYNAMO);
    site.edit("serve.sh", "--config", "--extra-engine-args");
    let is_unproven = || {
        let run = site.verify().says("started by `dynamo.trtllm`");
        run.finds(&["deployment::not-compared"]).exits(3);
    };
    is_unproven();
    site.remove("pairs");
    site.run("init p --from serve.sh");
    site.run("lock --static").exits(0);
    is_unproven();

    site.add_to_pair_file("[[allow]]\ncode = 'deployment::not-compared'\nreason = 'tested live'");
    site.run("lock --static").exits(0);
    site.verify().exits(0);
    site.verify_with("options.yaml", "len: 3", "len: 5")
        .exits(1);
}

#[test]
fn the_gate_sees_a_target_that_the_engine_would_take_from_elsewhere() {
    let site = locked();
    let first = "enable_autotuner";
    for (file, from, to, words) in [
        (
            "options.yaml",
            first,
            "model: acme/other\nenable_autotuner",
            "`model` takes the place",
        ),
        (
            "options.yaml",
            first,
            "revision: main\nenable_autotuner",
            "`revision` takes the place",
        ),
        (
            "options.yaml",
            first,
            "model_path: acme/other\nenable_autotuner",
            "key `model_path`",
        ),
        (
            "serve.sh",
            "serve acme",
            "serve --model acme",
            "option `--model`",
        ),
        (
            "serve.sh",
            "--port",
            "--model-path acme/other --port",
            "option `--model-path`",
        ),
    ] {
        site.verify_with(file, from, to).says(words).exits(3);
    }
    // Alone, the file's revision is the server's.
    site.edit("serve.sh", &site.filled("--revision @T"), "");
    site.verify_with("options.yaml", first, "revision: '@T'\nenable_autotuner")
        .exits(0);
}

#[test]
fn the_record_of_a_release_does_not_cover_its_candidates() {
    let site = Site::with("serve.sh", &SCRIPT.replace("1.3.0rc3", "1.2.0"));
    site.write("options.yaml", OPTIONS);
    site.run("init p --from serve.sh");
    site.add_to_pair_file("[[allow]]\ncode = 'engine::not-audited'\nreason = 'tested live'");
    site.run("lock --static").exits(0);
    site.verify().exits(0);
    site.edit("serve.sh", "1.2.0", "1.2.0rc6");
    site.verify()
        .fails_with("deployment::differs", &["1.2.0rc6"]);
    site.run("init q --from serve.sh --engine tensorrt-llm@1.2.0")
        .says("1.2.0rc6")
        .exits(2);
}

#[test]
fn an_mtp_layer_is_pinned_by_its_target() {
    let project = Project::empty();
    let commit = project.hub.publish("acme/moe", &deepseek());
    let options = "speculative_config:\n  decoding_type: MTP\n  num_nextn_predict_layers: 2\n";
    project.write("o.yaml", options);
    let line = format!("trtllm-serve acme/moe --revision {commit} --config o.yaml");
    project.write(
        "serve.sh",
        format!("pip install tensorrt_llm==1.3.0rc3\n{line}"),
    );
    project.run("init p --from serve.sh").exits(0);
    project.run("lock --static").exits(0);
    project.run("verify --static").exits(0);
    let exported = project.run("export --as tensorrt-llm").exits(0);
    exported.says(r#"{"decoding_type":"MTP","num_nextn_predict_layers":2}"#);
    project.edit("o.yaml", "num_nextn_predict_layers", "max_draft_len");
    project.run("verify --static").exits(1);
}
