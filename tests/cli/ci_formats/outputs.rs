//! Where a report or an export may be written.

use std::os::unix::fs::symlink;

use crate::support::Project;
use crate::support::tiny::retrained;

#[test]
fn nothing_is_written_over_or_among_a_users_files() {
    let project = Project::locked("--static");
    project.write("traffic.jsonl", "{\"prompt\": \"Hi\"}\n");
    project.write("serve.sh", "#!/bin/sh\nvllm serve acme/tiny\n");
    project.write("copy.json", project.read("pairs/p/records/0001.json"));
    project.write("other/pair.toml", project.read("pairs/p/pair.toml"));
    symlink("traffic.jsonl", project.path("alias")).unwrap();
    let before = project.contents(".");
    symlink("pairs/p/records/0002.json", project.path("ahead")).unwrap();
    for (path, cause) in [
        ("pairs/p/head", "belongs to a pair"),
        ("pairs/p/.gitattributes", "belongs to a pair"),
        ("pairs/p/artifacts/new/x", "belongs to a pair"),
        ("pairs/p/absent/../records/0002.json", "belongs to a pair"),
        ("other/records/0001.json", "belongs to a pair"),
        ("pairs/q/pair.toml", "belongs to a pair"),
        ("ahead", "belongs to a pair"),
        ("draft/config.json", "files of the model"),
        ("draft/reports/new.json", "files of the model"),
        ("hf/hub/models--acme--tiny/refs/next", "files of the model"),
        ("traffic.jsonl", "that draftlock wrote"),
        ("alias", "that draftlock wrote"),
        ("serve.sh", "that draftlock wrote"),
        ("copy.json", "that draftlock wrote"),
    ] {
        for command in [
            "check --report json=",
            "export --as vllm -o",
            "export --as bundle -o",
        ] {
            project
                .json(&format!("{command}{path}"))
                .exits(2)
                .says(cause);
        }
    }
    project.remove("ahead");
    assert!(project.contents(".") == before);
}

#[test]
fn an_output_replaces_an_earlier_one_of_its_own_kind_only() {
    let project = Project::locked("--static");
    project.write("report", "");
    let formats = [
        "json",
        "sarif",
        "code-scanning",
        "junit",
        "github",
        "markdown",
        "html",
        "json",
    ];
    for format in formats {
        project
            .run(&format!("check --report {format}=report"))
            .exits(0);
    }
    for (kind, file) in [
        ("vllm", "line"),
        ("sglang", "line"),
        ("bundle", "tar"),
        ("cyclonedx", "a"),
        ("in-toto", "a"),
    ] {
        for _ in 0..2 {
            project
                .run(&format!("export --as {kind} -o {file}"))
                .exits(0);
        }
        project.run(&format!("check --report json={file}")).exits(2);
        project
            .run(&format!("export --as {kind} -o report"))
            .exits(2);
    }
    project
        .run("check --report json=/dev/stdout")
        .exits(0)
        .says("\"exit_code\"");
    for twice in [
        "check --report json=b --report sarif=./b",
        "export --as vllm -o b --report json=b",
    ] {
        project.run(twice).exits(2).says("twice");
    }
}

#[test]
fn a_file_that_only_looks_like_this_pairs_output_is_kept() {
    let project = Project::locked("--static");
    let other = Project::with_draft(&retrained(2));
    other.run("lock --static").exits(0);
    other.run("export --as bundle -o tar").exits(0);
    project.write("tar", &other.contents("tar")["tar"]);
    project.write("line", "vllm serve acme/tiny --port 9000\n");
    project.write("notes", "## draftlock verify\n\nRun it before a release.\n");
    let before = project.contents(".");
    for command in [
        "export --as bundle -o tar",
        "export --as vllm -o line",
        "check --report markdown=notes",
    ] {
        project.run(command).exits(2).says("exists, and is not");
    }
    assert!(project.contents(".") == before);

    for command in [
        "export --as vllm -o own",
        "upgrade --static --steps 2",
        "export --as vllm -o own",
    ] {
        project.run(command).exits(0);
    }
    assert!(
        project
            .read("own")
            .contains(r#""num_speculative_tokens":2"#)
    );
}
