//! A shell script.

use crate::deploy::form::{Form, Input, Started};
use crate::deploy::shell::{self, Command};

pub const FORM: Form = Form { claims, read };

fn claims(input: &Input) -> bool {
    input.has_extension(&["sh", "bash", "sbatch", "slurm"])
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let search = input.search;
    let place = input.place();
    let processes = shell::started(Command::Script(&input.text), place, &search.servers)?;
    let started = processes.into_iter().map(|process| Started {
        at: input.label(&process.argv),
        name: None,
        process,
        copies: Vec::new(),
    });
    Ok(started.collect())
}
