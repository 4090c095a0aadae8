//! llama.cpp's rules, and the answers of real servers that `oracle/ask_llama_cpp.py` took.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::Deserialize;

use crate::gguf::{STANDALONE, altered, bytes_of, project};
use crate::support::model::Model;
use crate::support::{Project, Run, column, repository_path};

#[derive(Deserialize)]
struct Files {
    altered: BTreeMap<String, Altered>,
    presets: BTreeMap<String, String>,
    repositories: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Altered {
    source: String,
    at: usize,
    byte: u8,
}

#[derive(Deserialize)]
struct Answer {
    line: String,
    outcome: String,
    drafted_and_accepted: BTreeMap<String, [usize; 2]>,
}

/// Words of the lines that fail though the server speculates, each with the code that says why.
const UNSOUND: [(&str, &str); 4] = [
    // llama.cpp does not compare the first five tokens.
    ("token-4.gguf", "tokenizer::ids-differ"),
    ("--spec-synth-len", "engine::simulated"),
    // One build drafts a token all the same, and the next crashes.
    ("--spec-draft-n-max 0", "tree::bounds"),
    ("--spec-draft-n-max -1", "engine::flags"),
];

impl Answer {
    /// Whether it ran just the types that were asked for, and not by luck.
    fn speculates(&self) -> bool {
        let words = self.line.split([' ', ',', '=']);
        let asked = BTreeSet::from_iter(words.filter(|word| word.starts_with("draft-")));
        let ran = BTreeSet::from_iter(self.drafted_and_accepted.keys().map(String::as_str));
        let mut accepted = self.drafted_and_accepted.values().map(|[_, own]| *own);
        self.outcome == "served"
            && accepted.any(|own| own >= 15)
            && (asked.is_empty() || asked == ran)
    }
}

fn lay_out(files: Files) -> Project {
    let project = project();
    for (name, Altered { source, at, byte }) in files.altered {
        let mut bytes = bytes_of(&source);
        bytes[at] = byte;
        project.write(&name, bytes);
    }
    for (name, text) in files.presets {
        project.write(&name, text);
    }
    for (name, own) in files.repositories {
        let own = own.into_iter().map(|(name, own)| (name, bytes_of(&own)));
        project.hub.publish_files(&name, own.collect());
    }
    project
}

fn check(project: &Project, build: &str, line: &str) -> Run {
    project.launch(&format!("check --engine llama.cpp{build}"), line)
}

#[test]
fn oracle_a_pair_passes_just_where_the_real_server_runs_it_as_asked() {
    let mut faults = Vec::new();
    for build in ["b9222", "b11312"] {
        let path = repository_path(&format!("fixtures/oracle/llama.cpp-{build}.jsonl"));
        let text = fs::read_to_string(path).unwrap();
        let (files, answers) = text.split_once('\n').unwrap();
        let project = lay_out(serde_json::from_str(files).unwrap());
        assert!(answers.lines().count() >= 40);
        for answer in answers.lines() {
            let answer: Answer = serde_json::from_str(answer).unwrap();
            let run = check(&project, &format!("@{build}"), &answer.line);
            let unsound = UNSOUND.iter().find(|(own, _)| answer.line.contains(own));
            let codes = column(&run.report["findings"], "code");
            let has = |start: &str| {
                codes
                    .iter()
                    .any(|own| own.as_str().unwrap().starts_with(start))
            };
            let is_right = match (unsound, answer.speculates(), run.exit) {
                (Some((_, code)), _, Some(1)) => has(code) || has("engine::flags"),
                (None, true, Some(0)) => true,
                // The MTP layer's own file does not say whose it is.
                (None, true, Some(3)) => has("provenance::missing") && !has("engine::"),
                (None, false, Some(1)) => has("engine::"),
                (None, false, Some(2)) => ["has no model", "its presets"]
                    .iter()
                    .any(|own| run.stderr.contains(own)),
                _ => false,
            };
            if !is_right {
                let findings = &run.report["findings"];
                faults.push(format!(
                    "{build} {}: {:?} {findings}{}",
                    answer.line, run.exit, run.stderr
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_build_between_two_known_ones_has_only_the_faults_of_both() {
    let project = project();
    let untyped = format!("llama-server -m target.gguf -md {STANDALONE}");
    check(&project, "@b9300", &untyped).exits(0);
    check(&project, "@b9450", &untyped)
        .exits(3)
        .says("between b9445 and b9466");
    for build in ["@b9500", "@9500", "@v0.4.1", "@1.0.0"] {
        check(&project, build, &untyped).fails_with("engine::method", &["never uses it"]);
    }
    // A tag that names no build is most likely a new one.
    for build in ["", "@b99999", "@v9.0.0", "@b4000"] {
        check(&project, build, &untyped).exits(3);
    }
    let typed = format!("{untyped} --spec-type draft-simple");
    check(&project, "", &typed).exits(0);
    check(&project, "@b8390", &typed)
        .fails_with("engine::method", &["has no `--spec-type draft-simple`"]);
    for (tag, exit) in [
        ("server-cuda-b9222", 0),
        ("server-v1.0.0-b12359-b1b770d", 1),
    ] {
        let image = format!("docker run -v .:/m -w /m ghcr.io/ggml-org/llama.cpp:{tag}");
        project
            .launch("check", &untyped.replace("llama-server", &image))
            .exits(exit);
    }
}

#[test]
fn old_builds_have_faults_of_their_own() {
    let project = project();
    let line = format!("llama-server -m target.gguf -md {STANDALONE} --draft-max 4");
    check(&project, "@b7698", &line).exits(0);
    let run = check(&project, "@b7698", &format!("{line} --mmproj llama3.gguf"));
    run.fails_with("engine::flags", &["projector"]);
    let hybrids = "llama-server -m hybrid.gguf -md hybrid-without-mtp.gguf";
    check(&project, "@b8390", hybrids).fails_with("engine::target", &["recurrent"]);
    check(&project, "@b7698", hybrids).exits(1).says("`qwen35`");
    project.write(STANDALONE, altered(STANDALONE, b"gpt2", b"bert"));
    check(&project, "@b5415", &line).fails_with("engine::vocab-size", &["does not start"]);
    check(&project, "@b7698", &line).exits(3).says("translates");
}

#[test]
fn the_rules_need_no_layout_and_a_file_that_llama_cpp_cannot_load_fails() {
    let project = project();
    let line = "llama-server -m target.gguf -md eagle3.gguf";
    let typed = format!("{line} --spec-type draft-eagle3");
    let with = |from: &[u8], to: &[u8], line: &str| {
        project.write("target.gguf", altered("target.gguf", from, to));
        check(&project, "@b11312", line)
    };
    let llama = b"\x05\0\0\0\0\0\0\0llama";
    with(llama, b"\x05\0\0\0\0\0\0\0olmo2", line).fails_with("engine::method", &["never uses it"]);
    with(llama, b"\x05\0\0\0\0\0\0\0olmo2", &typed)
        .fails_with("engine::target", &["hidden states"]);
    with(llama, b"\x05\0\0\0\0\0\0\0novel", &typed).fails_with("engine::target", &["cannot load"]);
    with(b"gpt-2", b"gpt-9", &typed).fails_with("engine::packaging", &["`gpt-9`"]);
    with(b"ggml.merges", b"ggml.absent", &typed).fails_with("engine::packaging", &["no merges"]);
    with(llama, llama, &format!("{typed} --lora qwen2.gguf")).exits(3);
    project.copy("fixtures/oracle/pairs/target", "folder");
    let run = check(&project, "@b11312", &typed.replace("target.gguf", "folder"));
    run.fails_with("engine::packaging", &["only GGUF"]);
}

#[test]
fn a_switch_or_a_tap_that_the_converter_dropped_fails() {
    let project = project();
    let card = "---\nbase_model: [acme/source, acme/target]\nbase_model_relation: quantized\n---\n";
    let files = [
        ("README.md", card.into()),
        ("d.gguf", bytes_of("eagle3.gguf")),
    ];
    let files = files.map(|(name, bytes)| (name.to_owned(), bytes));
    project.hub.publish_files("acme/source-GGUF", files.into());
    let check = |source: Model| {
        project.hub.publish("acme/source", &source);
        project.json("check --target target.gguf --draft acme/source-GGUF")
    };
    let source = || Model::fixture("oracle/pairs/eagle3");
    check(source()).exits(0);
    check(source().set("norm_output", true)).fails_with("engine::ignored", &["`norm_output`"]);
    let nested = serde_json::json!({"eagle_aux_hidden_state_layer_ids": [0, 1, 2]});
    check(source().set("eagle_config", nested)).fails_with("engine::taps", &["2, 4, 5"]);
}

#[test]
fn each_section_of_a_routers_file_is_a_server() {
    let project = project();
    let presets = format!(
        "[*]\r\nc = 256\r\n[plain]\r\nmodel = llama3.gguf\r\n[sound]\r\nmodel = hybrid.gguf\r\n\
         spec-type = draft-mtp\r\n[idle]\r\nmodel = target.gguf\r\nmd = {STANDALONE}\r\n"
    );
    project.write("models.ini", presets);
    project.write(
        "serve.sh",
        "llama-server --port 8080 --models-preset models.ini\n",
    );
    let run = project.json("scan --engine llama.cpp@b11312").exits(1);
    let servers = run.report["servers"].as_array().unwrap().iter();
    let verdicts = Vec::from_iter(servers.map(|own| format!("{} {}", own["name"], own["verdict"])));
    assert_eq!(verdicts, [r#""sound" "pass""#, r#""idle" "fail""#]);
    assert!(
        run.report["unread"].as_array().is_none_or(Vec::is_empty),
        "{}",
        run.stdout
    );
    project.remove("models.ini");
    project
        .json("scan")
        .exits(3)
        .says("`models.ini` cannot be read");
}

/// docs/llama-cpp.md lists the outcomes.
#[test]
fn the_flags_of_public_reports_have_the_verdicts_that_the_manual_gives() {
    let project = project();
    let simple = format!("-m target.gguf -md {STANDALONE}");
    let mtp = "-m hybrid.gguf --spec-type draft-mtp";
    for (report, build, models, flags, exit) in [
        (
            12968,
            5142,
            &*simple,
            "-cd 512 --draft-max 3 --draft-min 3 -fa -ctk q8_0",
            0,
        ),
        (
            15039,
            6060,
            &simple,
            "-fa -ctkd q4_0 -ctvd q4_0 --draft-max 8",
            3,
        ),
        (22554, 8979, &simple, "-cd 100 -c 10000", 0),
        (23242, 9193, mtp, "--kv-unified --no-warmup -dio", 3),
        (
            23469,
            9272,
            mtp,
            "--no-mmap -sm layer -ts 12,12 -kvu --flash-attn on",
            0,
        ),
        (
            24541,
            9611,
            "-m hybrid.gguf -md eagle3.gguf",
            "--spec-type draft-eagle3",
            1,
        ),
        (26750, 10532, mtp, "--spec-draft-n-max 3 -fa on -np 16", 0),
        (27106, 10430, mtp, "--spec-draft-n-max 2", 0),
    ] {
        let line = format!("llama-server {models} {flags}");
        let run = check(&project, &format!("@b{build}"), &line).exits(exit);
        assert_eq!(
            exit == 1,
            run.stdout.contains("cannot give a draft the hidden states"),
            "{report}"
        );
    }
}

#[test]
fn a_mounted_repository_gives_each_of_its_files() {
    let project = project();
    let files = ["target.gguf", "eagle3.gguf"].map(|name| (name.to_owned(), bytes_of(name)));
    let commit = project.hub.publish_files("acme/both", files.into());
    let line = "llama-server -m /m/target.gguf -md /m/eagle3.gguf --spec-type draft-eagle3\n";
    project.write("serve.sh", line);
    project.json("scan").exits(3).says("--mount");
    let scan = format!("scan --engine llama.cpp@b11312 --mount /m=acme/both@{commit}");
    project.json(&scan).exits(0).says("acme/both:eagle3.gguf");
}

#[test]
fn an_address_on_the_hub_is_a_model_only_where_the_server_downloads_it() {
    let project = project();
    let files = [("h.gguf".to_owned(), bytes_of("hybrid.gguf"))];
    let commit = project.hub.publish_files("acme/h", files.into());
    project
        .hub
        .publish_files("acme/h", [("h.gguf".to_owned(), Vec::new())].into());
    let address = format!("https://huggingface.co/acme/h/resolve/{commit}/h.gguf");
    let line = format!("llama-server -hft s3cret -mu {address} --spec-type draft-mtp");
    let run = check(&project, "@b11312", &line).exits(0).says(&commit);
    assert!(!run.stdout.contains("s3cret"));
    check(&project, "@b11312", &line.replace("-mu", "-m"))
        .exits(1)
        .says("only a path");
}

#[test]
fn an_official_image_gives_its_server_the_containers_words_in_its_own_way() {
    let project = project();
    for (image, start, exit) in [
        ("server", "", 0),
        ("server", "llama-server", 1),
        ("server", "--api-key=s3cret", 1),
        ("full", "--server", 0),
        ("full", "", 3),
    ] {
        let compose = format!(
            "services:\n  a:\n    image: ghcr.io/ggml-org/llama.cpp:{image}-b11312\n    \
             volumes: ['.:/m']\n    command: {start} -m /m/hybrid.gguf --spec-type draft-mtp\n"
        );
        project.write("compose.yaml", compose);
        let run = project.run("scan").exits(exit);
        assert!(!(run.stdout + &run.stderr).contains("s3cret"));
    }
}
