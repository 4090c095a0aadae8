//! Files as editors, Windows and Python write them give the result of the clean form.

use serde_json::json;

use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{PAIR_FILE, Project, Run};

fn as_people_save(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        text.replace('\n', "\r").into(),
        format!("\n\n{}\n\n", text.replace('\n', " \n\n")).into(),
    ]
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let project = Project::with_draft(&Model {
        shards: 2,
        ..eagle3()
    });
    let expected = project.json("check").exits(0).report;
    for file in [PAIR_FILE, "draft/README.md"] {
        let clean = project.read(file);
        for bytes in as_people_save(&clean) {
            project.write(file, bytes);
            assert_eq!(project.json("check").report, expected, "{file}");
        }
        project.write(file, clean);
    }
}

#[test]
fn a_config_that_transformers_cannot_decode_fails_even_beside_its_own_code() {
    let mut draft = eagle3();
    draft.config["auto_map"] = json!({"AutoConfig": "own.Config"});
    let project = Project::with_draft(&draft.with_file("own.py", ""));
    let [utf16, marked, ..] = as_people_save(&project.read("draft/config.json"));
    for (bytes, how) in [(utf16, "as UTF-16"), (marked, "with a byte-order mark")] {
        project.write("draft/config.json", bytes);
        project
            .json("check")
            .fails_with("engine::config", &["config.json", how]);
    }
}

#[test]
fn a_finding_in_a_config_with_windows_line_ends_looks_the_same() {
    let mut draft = eagle3();
    draft.config["hidden_size"] = json!({"a": 1});
    let text = format!("{:#}", draft.config);
    let project = Project::with_draft(&draft);
    let [clean, windows] = [text.clone(), text.replace('\n', "\r\n")].map(|text| {
        project.write("draft/config.json", text);
        let shown = project.run("check").exits(1).says("config.json:").stdout;
        Vec::from_iter(shown.lines().map(|line| line.trim_end().to_owned()))
    });
    assert_eq!(clean, windows);
}

#[test]
fn a_config_is_read_as_python_writes_it() {
    let project = Project::with_draft(&eagle3());
    let expected = project.json("check").exits(0).report;
    let keys = r#""hidden_size": 64, "rope_theta": 1e4, "head_dim": null, "loss": NaN,
        "loss_range": [-Infinity, Infinity]"#;
    project.edit("draft/config.json", r#""hidden_size": 64"#, keys);
    assert_eq!(project.json("check").report, expected);
    // No engine takes a float for a size.
    project.edit(
        "draft/config.json",
        r#""hidden_size": 64"#,
        r#""hidden_size": 64.0"#,
    );
    project
        .json("check")
        .fails_with("engine::config", &["hidden_size"]);
}

#[test]
fn odd_front_matter_beside_the_base_model_does_not_hide_it() {
    for keys in [
        "tags: [a]\ntags: [b]",
        "loss: .nan\nbest: -.inf",
        "base_model_relation: [Finetune]",
    ] {
        let card = format!("---\n{keys}\nbase_model: {TARGET}\n---\n");
        let project = Project::with_draft(&eagle3().with_file("README.md", card));
        project.json("check").finds(&[]).exits(0);
    }
}

#[test]
fn what_macos_leaves_beside_a_copy_is_no_shard() {
    let draft = eagle3().with_file("._model.safetensors", *b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    Project::with_draft(&draft)
        .json("check")
        .finds(&[])
        .exits(0);
}

#[test]
fn a_path_may_have_spaces_and_accents() {
    let project = Project::with_draft(&eagle3());
    let draft = "Mes modèles/tête 3";
    let pair = "Mes paires/été";
    project.save(draft, &eagle3());
    let text = project
        .read(PAIR_FILE)
        .replace("../draft", &format!("../{draft}"));
    project.write(&format!("{pair}/pair.toml"), text);
    for command in [
        "lock --static",
        "verify --static",
        "export --as bundle -o p.tar",
    ] {
        Run::of(project.command(command).arg(pair)).exits(0);
    }
}

#[test]
fn a_launch_line_is_read_as_it_is_pasted() {
    let project = Project::with_draft(&eagle3());
    let line = "export A=1\nsglang serve --model-path acme/tiny \\\n --speculative-algorithm EAGLE3 \\\n \
        --speculative-draft-model-path \"dr\\\naft\" --speculative-num-steps 5 --speculative-eagle-topk 1 \\\n \
        --speculative-num-draft-tokens 6\n";
    let clean = project.launch("check", line);
    assert_eq!(clean.pair()["tree"]["effective"]["steps"], 5);
    for pasted in [
        format!("\u{feff}{}", line.replace('\n', "\r\n")),
        format!("```bash\n{line}```\n"),
        line.replace(" --", "\u{a0}--"),
    ] {
        assert_eq!(project.launch("check", &pasted).report, clean.report);
    }
    for (plain, typeset) in [
        ("--speculative-num-steps", "—speculative-num-steps"),
        ("EAGLE3", "“EAGLE3”"),
    ] {
        let run = project.launch("check", &line.replace(plain, typeset));
        run.exits(2).says("no dash or quote");
    }
}

#[test]
fn a_sharegpt_dump_is_a_prompt_file() {
    let project = Project::with_draft(&eagle3());
    let turn = |from, value| json!({"from": from, "value": value});
    let dump = json!([
        {"id": "a_0", "conversations": [turn("human", "Hi"), turn("gpt", "Yo"), turn("human", "So")]},
        {"id": "a_7", "conversations": [turn("gpt", "Well")]},
        {"id": "b", "conversations": []},
    ]);
    project.write("ShareGPT.json", format!("{dump:#}"));
    let generate = |flags| project.json(&format!("generate --max-new-tokens 2 {flags}"));
    let ours = generate("--prompts ShareGPT.json");
    let plain = generate("--prompt Hi");
    assert_eq!(ours.results("id"), ["a_0"]);
    assert_eq!(ours.results("prompt_ids"), plain.results("prompt_ids"));
}

#[test]
fn a_number_in_quotes_is_explained() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[tree]\nsteps = \"3\"");
    project
        .run("check")
        .exits(2)
        .says("a whole number from 0, with no quotes")
        .says("steps = ");
}

#[test]
fn a_short_commit_works_on_a_mirror_that_takes_none_and_offline() {
    let project = Project::with_draft(&eagle3());
    let old = project.json("check").pair()["target"]["commit"]
        .as_str()
        .unwrap()
        .to_owned();
    let new = project
        .hub
        .publish(TARGET, &target().with_file("README.md", "New"));
    let check = |commit: &str, flags: &str| {
        project.json(&format!(
            "check --target {TARGET}@{} --draft draft {flags}",
            &commit[..7]
        ))
    };
    for (commit, flags) in [(&old, "--offline"), (&old, ""), (&new, "")] {
        assert_eq!(
            check(commit, flags).exits(0).pair()["target"]["commit"],
            **commit
        );
    }
    check("0123abc", "").exits(4).says("all 40 digits");
}

#[test]
fn a_typo_is_answered_with_what_was_meant() {
    let project = Project::locked("--static");
    project.run("export --as bundle -o p.tar").exits(0);
    for (arguments, exit, words) in [
        ("check q", 2, "the pairs here are p"),
        ("restore p.tar", 2, "given with --from"),
        ("restore p 1", 0, "record 1"),
        ("check --engine slang", 3, "did you mean `sglang`?"),
        ("check --engine sglang==0.5.13", 0, "release 0.5.13"),
        (
            "init q --target acme/tiny --draft ./pairs",
            1,
            "the errors above",
        ),
    ] {
        project.run(arguments).exits(exit).says(words);
    }
    project.add_to_pair_file("[tree]\ntop_k = 1");
    project.run("check p").exits(2).says("did you mean `topk`?");
}

#[test]
fn a_secret_that_lacks_its_quotes_is_not_repeated() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[engine]\nname = 'vllm'\nenv = { VLLM_API_KEY = 907_211_584_366 }");
    let run = project.json("check").exits(2).says("expected a string");
    assert!(!format!("{run:?}").contains("584"), "{run:?}");
}
