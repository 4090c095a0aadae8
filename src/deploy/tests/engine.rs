//! An engine for the tests. `S` in a script starts it.

use std::collections::BTreeMap;
use std::fs;

use crate::deploy::form::Input;
use crate::deploy::forms::FORMS;
use crate::deploy::{Files, Program, Search, Servers, Started, open};

pub static PROGRAM: Program = Program {
    commands: &["engine serve", "engine.server"],
    package: "engine",
    is_in_image: |image| image.name == "engine",
    entrypoint: Some("engine serve"),
    started_by: |_, _| None,
    operator_flags: None,
    variables: &["ENGINE_"],
    marks: &["--draft"],
};

pub fn servers() -> Servers {
    Servers {
        programs: vec![&PROGRAM],
        are_harmless: |words| words.is_empty() || words.len() == 2 && words[0] == "--port",
        configured_by: |_| None,
        shown_by: |words| {
            words
                .iter()
                .any(|word| word == "--draft")
                .then_some("engine serve")
        },
    }
}

/// The servers of the first of `files`, which are written to a folder of their own.
pub fn scanned(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Vec<Started>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace(" S ", " engine serve ")).unwrap();
    }
    let variable = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
    let search = Search {
        servers: servers(),
        variables: BTreeMap::from_iter(variables.iter().map(variable)),
        mounts: Vec::new(),
        catalogs: Default::default(),
        files: Files::under(folder.path()),
    };
    let path = folder.path().join(files[0].0);
    let input = Input::new(&search, &path, search.files.read(&path)?);
    let form = FORMS.iter().find(|form| (form.claims)(&input));
    (form.ok_or("no form claims it")?.read)(&input)
}

/// Its arguments with `|` between them, and after a `?` whatever could not be read.
pub fn shown(server: &Started) -> String {
    let arguments = PROGRAM.arguments(&server.process.argv).unwrap().join("|");
    let unread = server
        .process
        .place
        .unread
        .iter()
        .flat_map(|name| [" ?", name]);
    open::spelled(&arguments) + &String::from_iter(unread)
}

pub fn listed(files: &[(&str, &str)]) -> Vec<String> {
    let servers = scanned(files, &[]).unwrap_or_else(|cause| panic!("{}: {cause}", files[0].1));
    servers.iter().map(shown).collect()
}
