//! Runs the commands on each user's page of the manual, in their order.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;

use crate::support::hub::sha256;
use crate::support::tiny::{eagle3, retrained, target};
use crate::support::{Project, Run, repository_path};

fn blocks(file: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository_path(file)).unwrap();
    let starts = text
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(str::to_owned)
        .collect::<Vec<_>>();
    starts
        .iter()
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

fn shell(project: &Project, script: &str) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_draftlock")).parent().unwrap();
    let mut command = project.prepare(Command::new("bash"), "-e -c");
    command
        .arg(script)
        .env("PATH", format!("{}:/usr/bin:/bin", folder.display()));
    command
}

fn follow(project: &Project, page: &str) -> Run {
    let script = blocks(page, "sh").concat();
    assert!(script.matches("draftlock ").count() >= 5);
    Run::of(&mut shell(project, &script)).exits(0)
}

/// The models that the pages name, each with a second commit.
fn project() -> Project {
    let project = Project::empty();
    project.hub.publish("acme/chat-8b", &target());
    project
        .hub
        .publish("acme/chat-8b-eagle3", &eagle3().with_card("acme/chat-8b"));
    project.save("drafts/retrained", &retrained(1).with_card("acme/chat-8b"));
    project.write("compose.yaml", &blocks("docs/gate.md", "yaml")[0]);
    project
}

fn after_the_first_page() -> Project {
    let project = project();
    follow(&project, "docs/gate.md");
    project
        .hub
        .publish("acme/chat-8b", &target().with_file("README.md", "Hello"));
    project
}

#[test]
fn the_gates_page_works() {
    let project = project();
    follow(&project, "docs/gate.md").says("pass: chat, record 1");
    let file = "pairs/chat/pair.toml";
    project.write(
        file,
        project.read(file) + blocks("docs/gate.md", "toml").last().unwrap(),
    );
    project.run("verify").exits(0).says("1 allowed finding");
    let gitlab = blocks("docs/gate.md", "yaml").concat();
    let script = gitlab
        .lines()
        .find_map(|line| line.trim().strip_prefix("- draftlock "))
        .unwrap();
    project.run(script).exits(0);
    assert!(
        project
            .read("draftlock.xml")
            .contains("<testsuite name=\"chat\"")
    );
}

#[test]
fn the_operators_and_the_release_engineers_pages_work() {
    let project = after_the_first_page();
    follow(&project, "docs/upgrading.md")
        .says("target card only")
        .says("speculation is off");
    follow(&project, "docs/restoring.md").says("vllm serve");
    project.run("verify").exits(0);
}

#[test]
fn the_page_on_syncing_works() {
    let project = project();
    project.write("compose.yaml", blocks("docs/syncing.md", "yaml").concat());
    follow(&project, "docs/syncing.md").says("+    image: vllm/vllm-openai:v0.35.0");
    project.run("verify").exits(0);
}

#[test]
fn the_page_on_fixing_works() {
    let project = project();
    let draft = eagle3()
        .with_card("acme/chat-8b")
        .with_absolute_d2t()
        .of_class("LlamaForCausalLM");
    project.hub.publish("acme/chat-8b-eagle3", &draft);
    follow(&project, "docs/fixing.md")
        .says("pass: pairs/fixed")
        .says("pass: for-vllm");
}

#[test]
fn the_action_and_the_hook_run_the_gate() {
    let project = after_the_first_page();
    let hook = std::fs::read_to_string(repository_path(".pre-commit-hooks.yaml")).unwrap();
    let entry = hook
        .lines()
        .find_map(|line| line.trim().strip_prefix("entry: "))
        .unwrap();
    let action = |arguments: &str| {
        project.write("outputs", "");
        let mut step = shell(
            &project,
            &format!("bash '{}'", repository_path("action/verify.sh").display()),
        );
        step.env("ARGUMENTS", arguments)
            .env("SARIF", "gate.sarif")
            .env("RUNNER_TEMP", project.path("temp"));
        Run::of(
            step.env("GITHUB_OUTPUT", "outputs")
                .env("GITHUB_STEP_SUMMARY", "summary"),
        )
    };
    Run::of(&mut shell(&project, entry)).exits(0);
    action("chat --rerun").exits(0).says("::notice");

    project.remove("pairs/chat/artifacts");
    Run::of(&mut shell(&project, entry)).exits(1);
    action("")
        .exits(1)
        .says("::error file=pairs/chat/pair.toml");
    assert_eq!(
        project.read("outputs"),
        "exit-code=1\nsarif-file=gate.sarif\n"
    );
    let summary = project.read("summary");
    assert!(summary.contains("verify: pass") && summary.contains("verify: fail"));
    assert!(
        project
            .read("gate.sarif")
            .contains("record::artifacts-differ")
    );
}

#[test]
fn the_page_on_scanning_works_and_so_do_its_action_and_hook() {
    const PAGE: &str = "docs/scanning.md";
    let project = project();
    project.remove("compose.yaml");
    project.write("deploy/compose.yaml", blocks(PAGE, "yaml").concat());
    follow(&project, PAGE).says(&blocks(PAGE, "text").concat());

    let hooks = std::fs::read_to_string(repository_path(".pre-commit-hooks.yaml")).unwrap();
    let (_, entry) = hooks.rsplit_once("entry: ").unwrap();
    Run::of(&mut shell(&project, entry.lines().next().unwrap())).says("1 passed");
    let script = format!("bash '{}'", repository_path("action/verify.sh").display());
    let variables = [
        ("COMMAND", "scan"),
        ("ARGUMENTS", "deploy --deny-warnings"),
        ("SARIF", "action.sarif"),
        ("RUNNER_TEMP", "."),
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ];
    Run::of(shell(&project, &script).envs(variables))
        .exits(1)
        .says("::warning file=deploy/compose.yaml,line=5,");
    assert!(project.read("summary").contains("scan: fail"));
}

#[test]
fn the_action_installs_a_release_only_by_its_checksum() {
    let project = Project::empty();
    project.write("draftlock", "released");
    Run::of(&mut shell(&project, "tar -czf release.tar.gz draftlock")).exits(0);
    let archive = project.path("release.tar.gz");
    let digest = sha256(std::fs::read(&archive).unwrap());
    let install = |digest: &str| {
        let script = format!("bash '{}'", repository_path("action/install.sh").display());
        Run::of(
            shell(&project, &script)
                .env("RELEASE_URL", format!("file://{}", archive.display()))
                .env("RELEASE_SHA256", digest)
                .env("RUNNER_TEMP", project.path("temp")),
        )
    };
    project.write("temp/.keep", "");
    install("").exits(1).says("give both");
    install(&sha256("another archive")).exits(1).says(&digest);
    assert!(!project.path("temp/draftlock").exists());
    install(&format!("sha256:{}\n", digest.to_uppercase())).exits(0);
    assert_eq!(project.read("temp/draftlock/bin/draftlock"), "released");
}
