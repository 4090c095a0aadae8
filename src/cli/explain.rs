use clap::Args;

use crate::error::{Error, Result};
use crate::finding::Code;
use crate::report::{Event, Reporter};

/// Say what harm a finding does, with an example and the fix
#[derive(Args)]
#[command(after_help = "Example:\n  draftlock explain interface::hidden-width")]
pub struct Explain {
    /// A finding's code [default: all of them]
    code: Option<String>,
}

impl Explain {
    pub fn run(self, reporter: &mut Reporter) -> Result<()> {
        let codes = match &self.code {
            None => Code::ALL.to_vec(),
            Some(typed) => vec![Code::parse(&typed.trim().to_lowercase()).ok_or_else(|| {
                let likely = Code::nearest(typed).map(|code| format!("did you mean `{code}`?"));
                let help = likely.unwrap_or("`draftlock explain` gives them all".to_owned());
                Error::input(format!("there is no code `{typed}`")).help(help)
            })?],
        };
        let explanations = codes.into_iter().map(Code::explanation).collect();
        reporter.add(None, Ok(Event::Explained(explanations)));
        Ok(())
    }
}
