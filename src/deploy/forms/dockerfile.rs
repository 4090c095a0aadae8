//! A Dockerfile, whose image starts a server when it is run with no arguments.

use crate::deploy::dockerfile::targets;
use crate::deploy::form::{Form, Input, Started};
use crate::deploy::open;
use crate::deploy::shell::{self, Command};

pub const FORM: Form = Form { claims, read };

/// Such as `Dockerfile`, `Dockerfile.gpu` and `server.dockerfile`.
fn claims(input: &Input) -> bool {
    let name = input
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let mut parts = name.split(['.', '-', '_']);
    let has_a_stage = |line: &str| {
        line.trim_start()
            .get(..5)
            .is_some_and(|start| start.eq_ignore_ascii_case("FROM "))
    };
    parts.any(|part| ["dockerfile", "containerfile"].contains(&part))
        && !input.has_extension(&[
            "md", "py", "sh", "yaml", "yml", "j2", "jinja", "tpl", "tmpl", "template",
        ])
        && input.text.lines().any(has_a_stage)
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let servers = &input.search.servers;
    let mut processes = Vec::new();
    for image in targets(&input.text, input.place(), servers)? {
        let mut words = [image.entrypoint.clone().unwrap_or_default(), image.command].concat();
        let mut place = image.place;
        place.started_by = words.first().cloned();
        words.push(open::optional("@").into());
        let command = match image.entrypoint {
            Some(_) => Command::Words(&words),
            None => Command::Image(&words),
        };
        processes.extend(shell::started(command, place, servers)?);
    }
    Ok(input.started(processes))
}
