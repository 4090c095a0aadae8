//! Which files a scan reads, which it names as unread, and that a server is listed once.

use std::fs::File;

use crate::support::{Project, Run, column};

const CONFIG: &str = r#"'{"method": "mtp", "num_speculative_tokens": 2}'"#;

fn serve(model: &str) -> String {
    format!("vllm serve {model} --speculative-config {CONFIG}\n")
}

impl Run {
    /// Each server's file and target.
    pub(super) fn targets(&self) -> Vec<String> {
        let words = |server: &serde_json::Value| format!("{} {}", server["file"], server["target"]);
        Vec::from_iter(self.servers().iter().map(|one| words(one).replace('"', "")))
    }

    fn unread(&self) -> Vec<String> {
        let entries = self.report["unread"].as_array().unwrap().iter();
        let place = |one: &serde_json::Value| format!("{}:{}", one["file"], one["line"]);
        entries.map(|one| place(one).replace('"', "")).collect()
    }
}

pub fn scan_of(files: &[(&str, &str)], flags: &str) -> Run {
    let project = Project::empty();
    for (name, text) in files {
        project.write(&format!("repo/{name}"), text);
    }
    project.json(&format!("scan --list repo {flags}"))
}

#[test]
fn ignored_excluded_and_installed_files_are_left_out_and_hidden_ones_are_not() {
    let line = &*serve("acme/chat");
    let names = [
        ".deploy/serve.sh",
        "scratch/serve.sh",
        "old/a/serve.sh",
        "try.bench.sh",
        ".venv/lib/site-packages/vllm/serve.sh",
        "notes.md",
        "pairs/chat/pair.toml",
        "pairs/chat/records/0001.json",
    ];
    let mut files = Vec::from(names.map(|name| (name, line)));
    files.push((".gitignore", "scratch/\n"));
    for old in ["old", "repo/old", "./repo/old/", "old/**/*.sh"] {
        let run = scan_of(&files, &format!("--exclude {old} --exclude *.bench.sh"));
        assert_eq!(
            run.exits(0).targets(),
            [".deploy/serve.sh acme/chat"],
            "{old}"
        );
    }
    assert_eq!(scan_of(&files, "").servers().len(), 3);
    scan_of(&files, "--exclude {").exits(2).says("--exclude");
}

#[test]
fn speculation_that_no_server_takes_is_unread_at_its_line() {
    let compose = format!(
        "services:\n  a:\n    image: vllm/vllm-openai:v0.27.1\n    command: acme/a --speculative-config {CONFIG}\n  \
         b:\n    image: acme/own\n    environment:\n      SPECULATIVE_CONFIG: mtp\n"
    )
    .replace(": \"mtp\", \"num_speculative_tokens\": ", ":\"mtp\",\"num_speculative_tokens\":");
    let two = format!(
        "{}python3 own.py --speculative-algorithm EAGLE3\n",
        serve("acme/b")
    );
    let template = format!(
        "{{{{- if .Values.on }}}}\nargs:\n  - --speculative-config={CONFIG}\n{{{{- end }}}}\n"
    );
    let run = scan_of(
        &[
            (
                "app.py",
                "\"\"\"Sets speculative_config.\"\"\"\n# speculative_config\nLLM(speculative_config=c)\n",
            ),
            ("chart/templates/pod.yaml", &template),
            (
                "chart/values.yaml",
                "model: acme/c\nspeculative:\n  enabled: true\n",
            ),
            ("compose.yaml", &compose),
            (
                "main.tf",
                "args = [\n  \"--speculative-algorithm=EAGLE3\",\n]\n",
            ),
            ("two.sh", &two),
            ("win.bat", "llama-server.exe -m %T% ^\n -md %D%\n"),
        ],
        "",
    );
    let expected = [
        "app.py:3",
        "chart/templates/pod.yaml:3",
        "chart/values.yaml:2",
        "compose.yaml:8",
        "main.tf:2",
        "two.sh:2",
        "win.bat:2",
    ];
    assert_eq!(run.unread(), expected);
    assert_eq!(run.targets(), ["compose.yaml acme/a", "two.sh acme/b"]);
    run.exits(3).says("Python").says("template");
}

#[test]
fn speculation_that_is_off_or_only_spoken_of_is_no_alarm() {
    let switched = "flags=()\n[ \"${DRAFT:-0}\" = 1 ] && flags=(--speculative-algorithm NEXTN)\n\
        sglang serve --model-path acme/chat \"${flags[@]}\"\n";
    let files = [
        (
            "values.yaml",
            "speculative: {enabled: false, method: mtp}\nspeculative_config: null\n",
        ),
        (
            "models.json",
            r#"{"notes": "pass --speculative-config to try it"}"#,
        ),
        (
            "client.py",
            "def ask():\n    '''Needs --speculative-config.'''\n",
        ),
        (
            "watch.sh",
            "pgrep -f -- --speculative-algorithm\necho use --speculative-config\n",
        ),
        (".env", "SPECULATIVE_CONFIG=\n"),
        ("switched.sh", switched),
        ("plain.py", "LLM(model, speculative_config=None)\n"),
        ("seal.sh", "openssl enc -md sha256 -in notes\n"),
    ];
    assert!(scan_of(&files, "").exits(0).servers().is_empty());
}

#[test]
fn a_file_that_is_broken_hides_no_other_and_is_named_if_it_speculates() {
    let project = Project::empty();
    let pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - image: lmsysorg/sglang:v0.5.13\n      \
        command: [sglang, serve, --model-path, acme/chat, --speculative-algorithm, NEXTN]\n";
    project.write(
        "pods.yaml",
        format!("{pod}---\nargs: [--speculative-algorithm\n"),
    );
    project.write(
        "latin.sh",
        [b"# caf\xE9\n", serve("acme/a").as_bytes()].concat(),
    );
    project.write("plain.sh", b"# caf\xE9\nvllm serve acme/plain\n");
    project.write("program", [b"\0", serve("acme/b").as_bytes()].concat());
    File::create(project.path("huge.yaml"))
        .unwrap()
        .set_len(17 << 20)
        .unwrap();
    let run = project.json("scan --list");
    assert_eq!(run.targets(), ["pods.yaml acme/chat"]);
    assert_eq!(run.unread(), ["huge.yaml:1", "latin.sh:1", "pods.yaml:8"]);
    run.exits(3)
        .says("not UTF-8")
        .says("16 MiB")
        .says("is not YAML");
}

#[test]
fn a_script_that_another_file_starts_is_listed_under_that_file() {
    let script = &*format!("#!/bin/sh\n{}", serve("${MODEL:-acme/default}"));
    let compose = "services:\n  chat:\n    image: acme/own\n    environment: {MODEL: acme/chat}\n    \
        volumes: ['./serve.sh:/serve.sh']\n    entrypoint: [/serve.sh]\n";
    let targets = |other| {
        scan_of(&[("serve.sh", script), other], "")
            .exits(0)
            .targets()
    };
    assert_eq!(
        targets(("compose.yaml", compose)),
        ["compose.yaml acme/chat"]
    );
    assert_eq!(targets(("up.sh", "./serve.sh\n")), ["up.sh acme/default"]);
    assert_eq!(
        targets(("try.sh", "MODEL=acme/tiny ./serve.sh\n")),
        ["serve.sh acme/default", "try.sh acme/tiny"]
    );
    let caller = ("up.sh", "MODEL=acme/chat MORE=--enforce-eager ./serve.sh\n");
    let needs_a_model = serve("$MODEL");
    let run = scan_of(&[("serve.sh", &needs_a_model), caller], "");
    assert_eq!(run.targets(), ["up.sh acme/chat"]);
    let takes_more = format!(
        "read -ra WORDS <<< \"${{MORE:-}}\"\n{}",
        serve("acme/own ${WORDS[@]}")
    );
    let run = scan_of(&[("serve.sh", &takes_more), caller], "");
    assert_eq!(run.targets(), ["serve.sh acme/own", "up.sh acme/own"]);
}

#[test]
fn an_engines_yaml_beside_the_one_that_is_served_is_unread() {
    let settings = |model| format!("model: {model}\nspeculative-config: {CONFIG}\n");
    let files = [
        ("now.yaml", &*settings("acme/new")),
        ("before.yaml", &*settings("acme/old")),
        ("serve.sh", "vllm serve --config now.yaml\n"),
    ];
    let run = scan_of(&files, "");
    assert_eq!(run.targets(), ["serve.sh acme/new"]);
    assert_eq!(run.unread(), ["before.yaml:2"]);
}

#[test]
fn an_example_is_read_only_in_the_absence_of_its_file() {
    let task = |model| format!("run: |\n  {}", serve(model));
    let files = [
        ("a.yaml.sample", &*task("acme/a")),
        ("b.yaml.example", &*task("acme/old")),
        ("b.yaml", &*task("acme/b")),
    ];
    let run = scan_of(&files, "").exits(0);
    assert_eq!(run.targets(), ["a.yaml.sample acme/a", "b.yaml acme/b"]);
}

#[test]
fn a_script_may_name_an_engines_yaml_from_the_top_of_the_repository() {
    let settings = format!("speculative-config: {CONFIG}\n");
    let files = [
        (
            "chat/serve.sh",
            "vllm serve acme/a --config ./chat/engine.yaml\n",
        ),
        ("chat/engine.yaml", &*settings),
    ];
    assert_eq!(scan_of(&files, "").exits(0).servers()[0]["method"], "MTP");
}

#[test]
fn standard_input_is_a_manifest_or_a_script_by_what_it_holds() {
    let project = Project::empty();
    project.copy("fixtures/deployments/k8s-multi-document/k8s", "k8s");
    project.write("line", serve("acme/chat"));
    for (file, servers) in [("k8s/serving.yaml", 2), ("line", 1)] {
        let mut command = project.command("scan --list --format json -");
        let run = Run::of(command.stdin(File::open(project.path(file)).unwrap())).exits(0);
        assert_eq!(column(&run.report["servers"], "file"), vec!["-"; servers]);
    }
}

#[test]
fn a_report_of_an_earlier_scan_is_not_scanned() {
    let project = Project::empty();
    project.write("serve.sh", serve("$MODEL"));
    project.run("scan --report json=last.json").exits(3);
    let run = project.json("scan --list");
    assert_eq!((run.servers().len(), run.unread().len()), (1, 0));
}
