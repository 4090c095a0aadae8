//! The command line: a file per command, each a few calls long.

mod bench;
mod check;
mod completions;
mod diff;
mod engines;
mod explain;
mod export;
mod fix;
mod flags;
mod generate;
mod init;
mod lock;
mod log;
mod measuring;
mod restore;
mod scan;
mod scanning;
mod selection;
mod show;
mod suggest;
mod sweep;
mod sync;
mod test;
mod upgrade;
mod usage;
mod verify;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::error::Error;
use crate::pair::EngineTable;
use crate::report::{Format, ReportFile, Reporter};
use crate::source::Hub;
use crate::support::text;

const EXIT_CODES: &str = "\
Exit codes:
  0  pass
  1  fail: something is wrong with the pair
  2  bad usage, or a pair file, prompt file or record that cannot be read
  3  unproven: nothing is wrong, but evidence is missing
  4  the network, access, disk, memory, device or server failed";

/// Audits, tests and records speculative-decoding draft/target pairs
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the report; the formats for CI need a command that gives a verdict
    #[arg(
        long,
        global = true,
        value_enum,
        ignore_case = true,
        default_value = "terminal"
    )]
    #[arg(help_heading = "General")]
    format: Format,
    /// Also write the report to a file, in another format; may be repeated
    #[arg(
        long,
        global = true,
        value_name = "FORMAT=FILE",
        help_heading = "General"
    )]
    report: Vec<ReportFile>,
    /// Use only the cache, as HF_HUB_OFFLINE=1 does
    #[arg(long, global = true, help_heading = "General")]
    offline: bool,
}

#[derive(Subcommand)]
enum Command {
    Scan(scan::Scan),
    Init(init::Init),
    Check(check::Check),
    Test(test::Test),
    Fix(fix::Fix),
    Lock(lock::Lock),
    Verify(verify::Verify),
    Sync(sync::Sync),
    Upgrade(upgrade::Upgrade),
    Log(log::Log),
    Show(show::Show),
    Diff(diff::Diff),
    Restore(restore::Restore),
    Export(export::Export),
    Generate(generate::Generate),
    Bench(bench::Bench),
    Sweep(sweep::Sweep),
    Suggest(suggest::Suggest),
    Engines(engines::Engines),
    Explain(explain::Explain),
    Completions(completions::Completions),
}

impl Command {
    /// Only a verdict can be reported to a CI system.
    fn formats(&self) -> &'static [Format] {
        match self {
            Self::Scan(scan) if !scan.list => Format::value_variants(),
            Self::Check(_) | Self::Test(_) | Self::Lock(_) | Self::Verify(_) | Self::Upgrade(_) => {
                Format::value_variants()
            }
            Self::Bench(_) | Self::Sweep(_) | Self::Log(_) => &[
                Format::Terminal,
                Format::Json,
                Format::Markdown,
                Format::Html,
            ],
            Self::Show(_) => &[Format::Terminal, Format::Json, Format::Html],
            _ => &[Format::Terminal, Format::Json],
        }
    }
}

/// Of the commands that take `--engine`, only `check` can judge every release.
fn require_one_release(matches: &ArgMatches) -> Result<(), Error> {
    let Some((command, own)) = matches.subcommand().filter(|(name, _)| *name != "check") else {
        return Ok(());
    };
    match own.try_get_one::<EngineTable>("engine") {
        Ok(Some(engine)) if engine.means_every_release() => {
            let name = &engine.name;
            let help = format!(
                "name one; `draftlock check --engine {name}@all` lists those on which the pair passes"
            );
            Err(Error::input(format!(
                "`{command}` needs one release of {name}, not `all`"
            ))
            .help(help))
        }
        _ => Ok(()),
    }
}

pub fn run() -> ExitCode {
    let parsed = Cli::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return usage::report(&Cli::command(), &error),
    };
    let hub = &Hub::from_environment(cli.offline);
    let name = matches.subcommand_name().unwrap_or_default();
    let mut reporter = Reporter::new(name, cli.format);
    let usable = cli
        .report
        .into_iter()
        .try_for_each(|file| reporter.also_write(file))
        .and_then(|()| require_one_release(&matches));
    let formats = cli.command.formats();
    let finished = match cli.command {
        _ if usable.is_err() => usable,
        _ if reporter.formats().any(|format| !formats.contains(&format)) => {
            let names = formats
                .iter()
                .filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned()));
            let message = format!("`{name}` judges no pair, so it has no report in that format");
            Err(Error::input(message).help(format!("its formats are {}", text::join(names))))
        }
        Command::Scan(command) => command.run(hub, &mut reporter),
        Command::Init(command) => command.run(hub, &mut reporter),
        Command::Check(command) => command.run(hub, &mut reporter),
        Command::Test(command) => command.run(hub, &mut reporter),
        Command::Fix(command) => command.run(hub, &mut reporter),
        Command::Lock(command) => command.run(&hub.for_recording(), &mut reporter),
        Command::Verify(command) => command.run(hub, &mut reporter),
        Command::Upgrade(command) => command.run(&hub.for_recording(), &mut reporter),
        Command::Sync(command) => command.run(&mut reporter),
        Command::Log(command) => command.run(&mut reporter),
        Command::Show(command) => command.run(&mut reporter),
        Command::Diff(command) => command.run(hub, &mut reporter),
        Command::Restore(command) => command.run(hub, &mut reporter),
        Command::Export(command) => command.run(hub, &mut reporter),
        Command::Generate(command) => command.run(hub, &mut reporter),
        Command::Bench(command) => command.run(hub, &mut reporter),
        Command::Sweep(command) => command.run(hub, &mut reporter),
        Command::Completions(command) => command.run(Cli::command(), &mut reporter),
        Command::Suggest(command) => command.run(hub, &mut reporter),
        Command::Engines(command) => command.run(&mut reporter),
        Command::Explain(command) => command.run(&mut reporter),
    };
    if let Err(error) = finished {
        reporter.add(None, Err(error));
    }
    reporter.finish(hub)
}
