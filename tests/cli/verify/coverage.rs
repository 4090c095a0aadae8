//! What is served is what was recorded: a model's other files, and those that a flag names.

use serde_json::json;

use crate::support::tiny::{TARGET, eagle3, sibling, target};
use crate::support::{PAIR_FILE, Project, column};

const DIFFER: &str = "record::files-differ";

pub fn on_vllm(settings: &str) -> Project {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file(&format!(
        "[engine]\nname = 'vllm'\nversion = '0.35.0'\n{settings}"
    ));
    project
}

#[test]
fn any_file_that_an_engine_may_read_is_covered_when_it_comes_changes_or_goes() {
    for name in [
        "mask_embedding.pt",
        "params.json",
        "speech/codec.yaml",
        "code/ops/table.dat",
        "vocab.txt",
        "libkernel.so",
    ] {
        let project = Project::locked("--static");
        let path = format!("draft/{name}");
        let fails = |how: &str| {
            project
                .json("verify --static")
                .fails_with(DIFFER, &[&format!("{how} {name}")])
        };
        project.write(&path, "one");
        fails("extra");
        project.run("lock --static").exits(0);
        project.json("verify --static").finds(&[]).exits(0);
        project.write(&path, "two");
        fails("changed");
        project.remove(&path);
        fails("missing");
    }
}

#[test]
fn what_no_engine_reads_is_no_drift() {
    let project = Project::locked("--static");
    let litter = ".git/HEAD .cache/huggingface/x.metadata ._config.json .DS_Store Thumbs.db config.json~ \
        config.json.bak __pycache__/a.pyc assets/curve.PNG LICENSE USAGE.md optimizer.pt \
        trainer_state.json checkpoint-500/model.safetensors runs/a/events onnx/config.json q4.gguf";
    for name in litter.split(' ') {
        project.write(&format!("draft/{name}"), "x");
    }
    project
        .json("verify --static --deny-warnings")
        .finds(&[])
        .exits(0);
}

#[test]
fn a_pair_that_is_kept_in_its_drafts_folder_is_no_part_of_the_draft() {
    let project = Project::with_draft(&eagle3());
    project.save("pairs/p", &eagle3());
    project.edit(PAIR_FILE, "../../draft", ".");
    project.run("lock --static").exits(0);
    project.json("verify --static").finds(&[]).exits(0);
}

#[test]
fn a_repositorys_whole_listing_is_recorded() {
    let extra = target()
        .with_file("extras/table.dat", "x")
        .with_file("logo.png", "x");
    let project = Project::with_pair(&extra, &eagle3());
    project.run("lock --static").exits(0);
    let files = &project.record(1)["target"]["files"];
    assert!(files["extras/table.dat"].is_object() && files["logo.png"].is_null());
}

#[test]
fn a_file_or_folder_that_a_setting_names_is_covered() {
    for (settings, file) in [
        (
            "args = ['--tool-parser-plugin=plugins/tools.py']",
            "plugins/tools.py",
        ),
        (
            "args = ['--reasoning_parser_plugin', 'beside.py']",
            "pairs/p/beside.py",
        ),
        (
            "args = ['--generation-config', 'sampling']",
            "sampling/generation_config.json",
        ),
        (
            "args = ['--lora-modules', 'sql=loras/sql']",
            "loras/sql/adapter_model.safetensors",
        ),
        (
            r#"args = ['--lora-modules', '{"name": "a", "path": "loras/a"}']"#,
            "loras/a/adapter_config.json",
        ),
        (
            r#"args = ['--additional-config', '{"deep": {"scales": "kv.dat"}}']"#,
            "kv.dat",
        ),
        (
            "args = ['--additional-config.scales', 'kv/scales']",
            "kv/scales",
        ),
        (
            "env = { VLLM_TUNED_CONFIG_FOLDER = 'tuned' }",
            "tuned/E=8.json",
        ),
        (
            "env = { LMCACHE_CONFIG_FILE = 'lmcache.yaml' }",
            "lmcache.yaml",
        ),
    ] {
        let project = on_vllm(settings);
        project.write(file, "one\n");
        project.json("lock --static").finds(&[]).exits(0);
        project.json("verify --static").finds(&[]).exits(0);
        project.write(file, "two\n");
        project
            .json("verify --static")
            .fails_with(DIFFER, &["has changed"]);
        let changes = project.json("upgrade --static --dry-run").changes();
        assert!(
            changes[0].contains(file.rsplit('/').next().unwrap()),
            "{changes:?}"
        );
    }
}

#[test]
fn a_named_file_that_cannot_be_read_is_said_not_to_be_covered() {
    let project = on_vllm("args = ['--tool-parser-plugin', '/no/such/folder/tools.py']");
    for command in ["lock --static", "verify --static"] {
        let run = project
            .json(command)
            .finds(&["record::not-covered"])
            .exits(0);
        run.says("tools.py, which --tool-parser-plugin names");
    }

    let project = on_vllm("");
    let server = project.path("server/tools.py").display().to_string();
    project.add_to_pair_file(&format!("args = ['--tool-parser-plugin', '{server}']"));
    project.write("server/tools.py", "one\n");
    project.run("lock --static").exits(0);
    project.write("server/tools.py", "one\r\n");
    project.json("verify --static").finds(&[]).exits(0);
    project.remove("server/tools.py");
    project
        .json("verify --static")
        .fails_with(DIFFER, &["has gone"]);
    project.remove("server");
    project
        .json("verify --static")
        .finds(&["record::not-covered"])
        .exits(0);
}

#[test]
fn code_from_another_repository_is_said_not_to_be_covered() {
    let project = on_vllm("args = ['--trust-remote-code']");
    let classes = json!({"AutoModel": "acme/shared--modeling.Head"});
    project.save("draft", &eagle3().set("auto_map", classes));
    for command in ["lock --static", "verify --static"] {
        let run = project.json(command).passes_with("record::not-covered");
        run.says("acme/shared, which auto_map names");
    }
}

#[test]
fn keys_outputs_and_built_in_names_are_not_hashed() {
    let project = on_vllm(
        "args = ['--ssl-keyfile', 'tls/server', '--ssl-certfile', 'tls/chain', '--download-dir', 'tls', \
         '--generation-config', 'auto', '--served-model-name', 'tls/server']\n\
         env = { HF_TOKEN_PATH = 'tls/server', VLLM_CACHE_ROOT = 'tls', MODEL_DIR = 'tls', MY_IDENTITY = 'tls/id' }",
    );
    project.write("tls/server", "x");
    project.write("tls/chain", "x");
    project.write(
        "tls/id",
        "-----BEGIN PRIVATE KEY-----\nmadeUp\n-----END PRIVATE KEY-----\n",
    );
    project.run("lock --static").exits(0);
    assert_eq!(project.record(1)["named_files"], json!([]));
}

#[test]
fn a_secret_in_a_named_file_may_change_and_a_setting_may_not() {
    let project = on_vllm("env = { LMCACHE_CONFIG_FILE = 'lm.yaml' }");
    project.write(
        "lm.yaml",
        "chunk_size: 256\nremote_url: redis://:madeUp7Qx4Zr9Lw2@cache:6379\n",
    );
    project.run("lock --static").exits(0);
    project.edit("lm.yaml", "madeUp7Qx4Zr9Lw2", "rotated3Vb8Nc5Tk1");
    project.json("verify --static").finds(&[]).exits(0);
    project.edit("lm.yaml", "256", "512");
    project
        .json("verify --static")
        .fails_with(DIFFER, &["lm.yaml"]);
}

#[test]
fn a_cards_wording_is_no_drift_and_what_it_states_is() {
    let card = |licence: &str, text: &str| {
        format!("---\nbase_model: {TARGET}\nlicense: {licence}\n---\n{text}\n")
    };
    let project = Project::with_draft(&eagle3().with_file("README.md", card("mit", "A darft.")));
    project.add_to_pair_file("copies = false");
    project.run("lock --static").exits(0);
    project.write("draft/README.md", card("mit", "A draft."));
    project
        .json("verify --static --deny-warnings")
        .passes_with("record::harmless-change");
    project.run("export --as sglang").exits(0);

    project.write("draft/README.md", card("cc-by-nc-4.0", "A draft."));
    project
        .json("verify --static")
        .fails_with(DIFFER, &["README.md"]);
    project.hub.publish("acme/other", &sibling());
    project.write(
        "draft/README.md",
        card("mit", "A draft.").replace(TARGET, "acme/other"),
    );
    project.json("verify --static").says(DIFFER).exits(1);
}

#[test]
fn a_commit_that_only_rewords_the_card_is_no_drift() {
    let project = Project::with_pair(&target().with_file("README.md", "Helo"), &eagle3());
    project.run("lock --static").exits(0);
    let first = project.read(PAIR_FILE);
    let recorded = project.record(1)["target"]["commit"].clone();
    let pin = |model| {
        let commit = project.hub.publish(TARGET, &model);
        project.write(
            PAIR_FILE,
            first.replace(recorded.as_str().unwrap(), &commit),
        );
        project.json("verify --static --deny-warnings")
    };
    let reworded = || target().with_file("README.md", "Hello");
    pin(reworded()).passes_with("record::harmless-change");
    pin(reworded().with_file("params.json", "{}")).fails_with("record::pair-file-differs", &[]);
}

#[test]
fn edited_taps_are_to_be_undone_and_not_made_to_take_effect() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[engine]\nname = 'sglang'\nversion = '0.5.13'");
    project.run("lock --static").exits(0);
    project.save(
        "draft",
        &eagle3().set("eagle_aux_hidden_state_layer_ids", [1, 3, 6]),
    );
    for command in ["verify --static", "lock --static", "upgrade --static"] {
        let run = project
            .json(command)
            .exits(1)
            .says("recorded with taps 2, 4, 5");
        assert!(!run.says("undo the edit").stdout.contains("[0, 2, 5]"));
    }
    project
        .run("verify --static")
        .says("copy the pair's artifacts/");
}

#[test]
fn the_log_tells_a_template_from_a_tokenizer_with_no_copies_and_across_a_move() {
    let model = target().with_file("vocab.txt", "a\n");
    let project = Project::with_pair(&model, &eagle3());
    project.edit(PAIR_FILE, "[target]", "[target]\ncopies = false");
    project.run("lock --static").exits(0);
    project.save("local", &model);
    project.run("upgrade --static --target local").exits(0);
    project.edit(
        "local/tokenizer_config.json",
        ">{{ m.content }}",
        ">> {{ m.content }}",
    );
    project.run("lock --static").exits(0);
    let changed = column(&project.json("log").pair()["history"], "changed");
    assert_eq!(
        (&changed[0], &changed[1][0]),
        (
            &json!(["target chat template"]),
            &json!("target source only")
        )
    );
}

#[test]
fn a_gitattributes_of_the_users_keeps_its_lines_and_gains_ours_last() {
    let project = Project::with_draft(&eagle3());
    project.write(
        "pairs/p/.gitattributes",
        "artifacts/* -text\n* text=auto eol=crlf",
    );
    for _ in 0..2 {
        project.run("lock --static").exits(0);
        assert_eq!(
            project.read("pairs/p/.gitattributes"),
            "artifacts/* -text\n* text=auto eol=crlf\nartifacts/* -text\n"
        );
    }
}
