use clap::Args;

use crate::engine::listing::Listing;
use crate::engine::{self, ENGINES, Release};
use crate::error::{Error, Result};
use crate::pair::EngineTable;
use crate::report::{Event, Reporter};
use crate::support::text::join;

/// List the engines' releases that draftlock knows, and what each has
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock engines
  draftlock engines sglang
  draftlock engines vllm@0.35.0")]
pub struct Engines {
    /// Also list this engine's classes, targets and known defects [default: every engine, in brief]
    #[arg(value_name = "NAME[@VERSION]")]
    name: Option<EngineTable>,
}

impl Engines {
    pub fn run(self, reporter: &mut Reporter) -> Result<()> {
        let listings = match &self.name {
            None => ENGINES.map(Listing::in_brief).into(),
            Some(table) => vec![in_full(table)?],
        };
        reporter.add(None, Ok(Event::Listed(listings)));
        Ok(())
    }
}

fn in_full(table: &EngineTable) -> Result<Listing> {
    let engine = engine::named(&table.name).ok_or_else(|| {
        let keys = join(ENGINES.map(|engine| engine.id().key()));
        Error::input(format!("there is no engine `{}`", table.name))
            .help(format!("the engines are {keys}"))
    })?;
    if table.version.is_none() || table.means_every_release() {
        return Ok(Listing::in_full(engine, None));
    }
    let unknown = |why| Error::input(format!("draftlock has no tables for {table}: {why}"));
    let release = Release::of(table).map_err(unknown)?;
    if release.is_newer_than_the_tables() {
        let why = format!("the newest that it knows is {}", release.tables.newest());
        let help = "`check` judges a newer release by that one, and leaves the pair unproven";
        return Err(unknown(why).help(help));
    }
    Ok(Listing::in_full(engine, Some(&release)))
}
