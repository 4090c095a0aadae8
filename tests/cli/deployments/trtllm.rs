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
fn the_gate_says_that_a_draft_given_by_its_name_is_not_pinned() {
    let site = locked();
    let run = site.verify_with("options.yaml", "/models/draft", "acme/tiny-eagle3");
    run.says("takes no revision for the draft")
        .passes_with("record::not-covered");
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
