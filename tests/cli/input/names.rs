//! A name from a repository is only ever a name: no path, and no command to a terminal or to CI.

use serde_json::json;

use crate::support::model::Tensor;
use crate::support::tiny::{TARGET, eagle3};
use crate::support::{Project, Run};

#[test]
fn an_index_reaches_no_file_outside_its_folder() {
    let project = Project::with_draft(&eagle3());
    project.save("other", &eagle3());
    let absolute = project.path("other/model.safetensors");
    for file in ["../other/model.safetensors", absolute.to_str().unwrap()] {
        let index = json!({"weight_map": {"fc.weight": file}});
        project.write("draft/model.safetensors.index.json", index.to_string());
        project
            .json("check")
            .fails_with("checkpoint::damaged", &["outside the model's folder"]);
    }
}

#[test]
fn no_format_passes_on_a_control_character_or_a_command() {
    let name = "mark\u{1b}[2J\u{9b}\u{202e}\r\n::error::a\n  ::add-mask::b ##[group]c ##vso[task]d";
    let card = format!("---\nbase_model: {TARGET}\nlicense: {}\n---\n", json!(name));
    let draft = eagle3()
        .with_tensor(name, Tensor::filled(&[1], 0.0))
        .with_file("README.md", card.replace('\u{9b}', ""));
    let project = Project::with_draft(&draft);
    for format in ["terminal", "sarif", "junit", "github", "markdown"] {
        let run = project.run(&format!("check --format {format}"));
        let Run { stdout, stderr, .. } = run.exits(1).says("mark");
        for line in stdout.split('\n').chain(stderr.split('\n')) {
            let is_ours = format == "github" && line.contains(" file=pairs/p/pair.toml,");
            let is_a_command = (line.trim_start().starts_with("::") && !is_ours)
                || line.contains("##[")
                || line.contains("##vso[");
            let is_control = |c: char| c.is_control() || c == '\u{202e}';
            assert!(
                !is_a_command && !line.contains(is_control),
                "{format}: {line:?}"
            );
        }
    }
}
