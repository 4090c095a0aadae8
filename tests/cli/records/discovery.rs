//! A bare `verify` passes over nothing under `pairs/`.

use std::os::unix::fs::symlink;

use crate::support::{PAIR_FILE, Project, column};

#[test]
fn a_pair_is_judged_however_deep_it_lies() {
    let project = Project::locked("--static");
    let deep = format!("pairs/{}deep", "a/".repeat(12));
    for folder in ["pairs/p/next/inner", "pairs/team/records", &deep] {
        let up = "../".repeat(folder.split('/').count());
        project.write(
            &format!("{folder}/pair.toml"),
            project.read(PAIR_FILE).replace("../../", &up),
        );
    }
    symlink("..", project.path("pairs/team/loop")).unwrap();
    let run = project.json("verify --static").exits(3);
    assert_eq!(
        column(&run.report["pairs"], "name"),
        ["deep", "p", "inner", "records"]
    );
}

#[test]
fn what_looks_like_a_pair_and_cannot_be_judged_stops_the_gate() {
    let project = Project::locked("--static");
    for stray in [
        "pairs/q/Pair.toml",
        "pairs/q/pair.yaml",
        "pairs/q/pair.toml.txt",
        "pairs/loose.toml",
        "pairs/p/staging.toml",
    ] {
        project.write(stray, project.read(PAIR_FILE));
        project
            .json("verify --static")
            .exits(2)
            .says(stray)
            .says("\"verdict\": \"pass\"");
        project.json("verify --static p").exits(0);
        project.remove(stray);
    }
    for link in ["pairs/q/vendored", "pairs/q/pair.toml"] {
        symlink("../../absent", project.path(link)).unwrap();
        project.json("verify --static").exits(2).says(link);
        project.remove(link);
    }
}

#[test]
fn ordinary_files_under_pairs_are_no_alarm_and_an_empty_folder_is_mentioned() {
    let project = Project::locked("--static");
    project.write("pairs/README.md", "[target]");
    project.write("pairs/ruff.toml", "target-version = 'py311'");
    project.write("pairs/p/pair.toml.orig", project.read(PAIR_FILE));
    symlink("me@host.1", project.path("pairs/p/.#pair.toml")).unwrap();
    std::fs::create_dir(project.path("pairs/submodule")).unwrap();
    let run = project.run("verify --static --deny-warnings").exits(0);
    assert_eq!(run.stderr, "pairs/submodule holds no pair\n");
}
