//! A shell script.

use crate::deploy::form::{Form, Input, Started};
use crate::deploy::shell::{self, Command};

pub const FORM: Form = Form { claims, read };

const TEMPLATES: [&str; 9] = [
    "j2", "jinja", "jinja2", "tpl", "tmpl", "tftpl", "template", "erb", "in",
];

fn claims(input: &Input) -> bool {
    !input.has_extension(&TEMPLATES) && input.is_a_script()
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy();
    let command = Command::File(&input.text, &name);
    Ok(input.started(shell::started(
        command,
        input.place(),
        &input.search.servers,
    )?))
}
