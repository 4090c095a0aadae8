//! The gate's report as SARIF, JUnit, annotations and Markdown.

use serde_json::{Value, json};

use crate::support::{PAIR_FILE, Project, column};

const HOSTILE: &str = r"<b>x</b> | [a](http://b) 100%\n::error::planted \u001b[2J ##[error] ]]>";

/// `p` fails at line 9 and accepts a finding, `q r` is unproven, and `s` cannot be read.
fn project() -> Project {
    let project = Project::locked("");
    project.write("pairs/q r/pair.toml", project.read(PAIR_FILE));
    project.write("pairs/s/pair.toml", "[target]\nrepo = 1");
    project.add_to_pair_file(&format!(
        "[tree]\nsteps = 2\n[[mode]]\nbatch_size = 4\n[[allow]]\ncode = 'record::mode-not-run'\nreason = \"{HOSTILE}\""
    ));
    project
}

#[test]
fn the_exit_code_is_the_same_in_every_format_and_a_file_has_what_stdout_would() {
    let project = project();
    for format in ["json", "sarif", "junit", "github", "markdown"] {
        for (pairs, exit) in [("", 2), ("p", 1)] {
            let printed = project
                .run(&format!("verify {pairs} --format {format}"))
                .exits(exit);
            assert!(!printed.stdout.contains('\u{1b}'));
            project
                .run(&format!("verify {pairs} --report {format}=out/report"))
                .exits(exit)
                .says("fail: p");
            assert_eq!(project.read("out/report"), printed.stdout);
        }
    }
    project
        .run("log p --format sarif")
        .exits(2)
        .says("judges no pair");
    project
        .run("check p --report json=pairs")
        .exits(4)
        .says("cannot write pairs");
}

#[test]
fn sarif_points_at_committed_files_from_the_repositorys_root() {
    let project = project();
    project.write(".git/HEAD", "");
    let mut from_inside = project.command("verify p s --format sarif");
    from_inside.arg("q r").current_dir(project.path("pairs"));
    let log = crate::support::Run::of(&mut from_inside).exits(2).report;
    let (run, results) = (&log["runs"][0], &log["runs"][0]["results"]);
    let result = |code: &str| {
        results
            .as_array()
            .unwrap()
            .iter()
            .find(|r| r["ruleId"] == code)
            .unwrap()
    };
    let place = |code| &result(code)["locations"][0]["physicalLocation"];

    let region = json!({"startLine": 9, "startColumn": 9, "endLine": 9, "endColumn": 10});
    assert_eq!(
        *place("record::pair-file-differs"),
        json!({"artifactLocation": {"uri": PAIR_FILE}, "region": region})
    );
    assert_eq!(
        place("record::missing")["artifactLocation"]["uri"],
        "pairs/q%20r/pair.toml"
    );
    assert_eq!(result("record::missing")["level"], "error");
    assert_eq!(
        result("record::mode-not-run")["suppressions"][0]["kind"],
        "inSource"
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    let rules = column(&run["tool"]["driver"]["rules"], "id");
    assert!(
        column(results, "ruleId")
            .iter()
            .all(|id| rules.contains(id))
    );
    let mut fingerprints: Vec<String> = column(results, "partialFingerprints")
        .iter()
        .map(Value::to_string)
        .collect();
    fingerprints.sort();
    assert!(fingerprints.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn junit_shows_no_pair_as_green_that_did_not_pass() {
    let project = project();
    let xml = project.run("verify --format junit").stdout;
    let report = quick_junit::Report::deserialize_from_str(&xml).unwrap();
    let suites: Vec<_> = (report.test_suites.iter())
        .map(|s| (s.name.as_str(), s.failures, s.errors))
        .collect();
    assert_eq!(suites, [("p", 2, 0), ("q r", 0, 2), ("s", 0, 1)]);
    assert!(xml.contains("type=\"record::pair-file-differs\"") && !xml.contains("<b>"));
}

#[test]
fn no_text_of_a_pair_becomes_a_command_or_markup() {
    let project = project();
    let annotations = project.run("verify --format github").stdout;
    let expected = "::error file=pairs/p/pair.toml,line=9,col=9,title=p%3A error[record%3A%3Apair-file-differs]::since";
    assert!(
        annotations.lines().any(|line| line.starts_with(expected)),
        "{annotations}"
    );
    assert!(annotations.contains("100%25%0A?:error::planted") && !annotations.contains("##["));

    let markdown = project.run("verify --format markdown").stdout;
    assert!(markdown.starts_with("## draftlock verify: stopped with exit code 2\n"));
    assert!(
        markdown.contains("| p | **fail** | 1 | acme/tiny\\@")
            && markdown.contains("### s: not judged")
    );
    assert!(
        markdown.contains(r"accepted: \<b\>x\</b\> \| \[a\](http\://b) 100% ?:error"),
        "{markdown}"
    );
}

#[test]
fn no_report_or_export_overwrites_a_pairs_own_files() {
    let project = Project::locked("--static");
    for overwriting in [
        "verify --report json=pairs/p/head",
        "export p --as vllm -o pairs/p/records/0001.json",
    ] {
        project
            .json_without_writing(overwriting)
            .exits(2)
            .says("belongs to a pair");
    }
    project
        .run("verify --report json=a --report sarif=a")
        .exits(2);
}
