//! Also what the tests of Compose and Kubernetes share.

use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use crate::deploy::{Files, Model, Started, open};
use crate::engine::launch::{Given, Scanner};
use crate::support::fuzz;

/// What the first of these files of a repository starts, or why it cannot be read.
pub fn started(files: &[(&str, &str)]) -> Result<Vec<Started>, String> {
    started_in(&tempfile::tempdir().unwrap(), files)
}

pub fn started_in(root: &TempDir, files: &[(&str, &str)]) -> Result<Vec<Started>, String> {
    fs::create_dir(root.path().join(".git")).unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("IMAGE", "vllm/vllm-openai:v0.24.0")).unwrap();
    }
    let path = root.path().join(files[0].0);
    let supplied = BTreeMap::from([("GIVEN".to_owned(), "given".to_owned())]);
    let given = Given {
        variables: supplied,
        ..Given::default()
    };
    let search = Scanner::new(Files::under(path.parent().unwrap()), given).search;
    let text = search.files.read(&path)?;
    let input = crate::deploy::form::Input::new(&search, &path, text);
    let mut forms = crate::deploy::forms::FORMS.iter();
    let form = forms.find(|form| (form.claims)(&input));
    form.map_or(Ok(Vec::new()), |form| (form.read)(&input))
}

/// Each server's name and arguments, and after `?` what else could give it more.
pub fn lines(files: &[(&str, &str)]) -> Vec<String> {
    let line = |one: Started| {
        let arguments = one.process.argv[2..].join(" ");
        let unread = one
            .process
            .place
            .unread
            .iter()
            .map(|what| format!(" ?{what}"));
        let name = one.name.unwrap_or_default();
        open::spelled(&format!("{name}: {arguments}{}", String::from_iter(unread)))
    };
    started(files).unwrap().into_iter().map(line).collect()
}

/// The repository and revision that the first server finds at `path`.
pub fn downloaded(files: &[(&str, &str)], path: &str) -> String {
    match started(files).unwrap()[0].process.place.model(&path.into()) {
        Model::Download(one) => format!("{}@{}", one.repository, one.revision.unwrap_or_default()),
        other => format!("{other:?}"),
    }
}

/// Whatever becomes of a file, each word that it gives stands where it is said to.
pub fn fuzzed(name: &str, fixtures: &[&str]) {
    let samples = fixtures
        .iter()
        .map(|path| fuzz::fixture(&format!("fixtures/deployments/{path}")));
    fuzz::run(&Vec::from_iter(samples), |_, bytes| {
        let all = started(&[(name, &String::from_utf8_lossy(bytes))]).unwrap_or_default();
        for word in all.iter().flat_map(|one| &one.process.argv) {
            for piece in word.pieces() {
                assert_eq!(
                    word[piece.in_text.clone()],
                    piece.document.text[piece.span()]
                );
            }
        }
        !all.is_empty()
    });
}

#[test]
fn a_container_is_read_wherever_it_stands() {
    let task = r#"{"containerDefinitions": [{"name": "chat", "image": "IMAGE",
        "entryPoint": ["sh", "-c"], "command": ["vllm serve $MODEL"],
        "environment": [{"name": "MODEL", "value": "acme/chat"}]}]}"#;
    assert_eq!(lines(&[("task.json", task)]), ["chat: acme/chat"]);
    let job = "[jobs.chat]\nimage = 'IMAGE'\nargs = ['${MODEL}', '--seed', '${GIVEN}']";
    assert_eq!(lines(&[("jobs.toml", job)]), ["chat: $MODEL --seed given"]);
    let play = "chat:\n  image: IMAGE\n  command: --model {{ model }} --seed {{ GIVEN | int }}";
    assert_eq!(
        lines(&[("play.yml", play)]),
        ["chat: --model $model --seed given"]
    );
    let values = "engine: {image: 'IMAGE', args: [acme/chat]}";
    assert_eq!(
        lines(&[("values.yaml", values)]),
        ["engine: acme/chat ?the chart's templates"]
    );
}
