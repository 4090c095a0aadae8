//! What the program says of itself: help, completions and colour.

use crate::support::tiny::eagle3;
use crate::support::{Project, Run};

fn commands(project: &Project) -> Vec<String> {
    let help = project.run("--help").exits(0).stdout;
    let list = help
        .split_once("Commands:\n")
        .unwrap()
        .1
        .split("\n\n")
        .next()
        .unwrap();
    let names = list
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !["", "help"].contains(name))
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_command_has_an_example_that_parses_a_row_in_the_manual_and_completions() {
    let project = Project::empty();
    project.copy("docs/commands.md", "commands.md");
    let scripts = ["bash", "zsh", "fish"]
        .map(|shell| project.run(&format!("completions {shell}")).exits(0).stdout);
    let commands = commands(&project);
    assert!(commands.len() >= 17);
    for command in commands {
        assert!(
            project
                .read("commands.md")
                .contains(&format!("| `{command}")),
            "{command}"
        );
        assert!(scripts.iter().all(|script| script.contains(&command)));
        let help = project.run(&format!("{command} --help")).exits(0).stdout;
        let examples = help.split_once("\nExample").unwrap().1.lines();
        let examples: Vec<&str> = examples
            .filter_map(|line| line.strip_prefix("  draftlock "))
            .collect();
        assert!(!examples.is_empty(), "{command}");
        for example in examples {
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            // Offline and in an empty folder, none gets as far as a request.
            let run = Run::of(project.command("--offline").args(words));
            assert!(
                !run.stderr.contains("try '--help'"),
                "{example}: {}",
                run.stderr
            );
        }
    }
}

#[test]
fn a_pipe_gets_colour_only_if_it_is_forced_and_no_color_wins() {
    let project = Project::with_draft(&eagle3());
    for arguments in ["check --steps 0", "check none", "check --stops", "--help"] {
        let has_colour = |variables: &[(&str, &str)]| {
            let mut command = project.command(arguments);
            let run = Run::of(
                command
                    .env_remove("NO_COLOR")
                    .envs(variables.iter().copied()),
            );
            (run.stdout + &run.stderr).contains('\x1b')
        };
        assert!(!has_colour(&[]), "{arguments}");
        assert!(has_colour(&[("CLICOLOR_FORCE", "1")]), "{arguments}");
        assert!(
            !has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]),
            "{arguments}"
        );
    }
}
