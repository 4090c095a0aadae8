use clap::Args;
use clap_complete::Shell;

use crate::error::Result;
use crate::report::{Event, Reporter};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock completions bash > ~/.local/share/bash-completion/completions/draftlock
  draftlock completions zsh > \"${fpath[1]}/_draftlock\"
  draftlock completions fish > ~/.config/fish/completions/draftlock.fish")]
pub struct Completions {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: clap::Command, reporter: &mut Reporter) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut program,
            env!("CARGO_PKG_NAME"),
            &mut script,
        );
        let script = String::from_utf8_lossy(&script).into_owned();
        reporter.add(None, Ok(Event::Completions(script)));
        Ok(())
    }
}
