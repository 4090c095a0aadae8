//! A command line that cannot be parsed, reported in the format that it asks for.

use std::process::ExitCode;

use clap::{Command, ValueEnum};

use crate::error::Error;
use crate::report::{Format, Reporter};
use crate::source::Hub;
use crate::support::{secrets, text};

pub fn report(cli: &Command, error: &clap::Error) -> ExitCode {
    let words: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    // clap repeats what it cannot use, which may be a key or an address with a password.
    let written = error.to_string();
    let safe = text::printable(&secrets::redact(&written));
    let format = asked_format(&words).unwrap_or(Format::Terminal);
    if !error.use_stderr() || (format == Format::Terminal && safe == written) {
        error.exit();
    }
    let (message, help) = safe.split_once("\n\n").unwrap_or((&safe, ""));
    let error = Error::input(message.trim_start_matches("error: ")).help(help.trim());
    let name = words
        .iter()
        .find(|word| cli.find_subcommand(word).is_some());
    let mut reporter = Reporter::new(name.map_or("", String::as_str), format);
    reporter.add(None, Err(error));
    reporter.finish(&Hub::from_environment(true))
}

fn asked_format(words: &[String]) -> Option<Format> {
    let value = |(at, word): (usize, &String)| match word.strip_prefix("--format")? {
        "" => Format::from_str(words.get(at + 1)?, true).ok(),
        joined => Format::from_str(joined.strip_prefix('=')?, true).ok(),
    };
    words.iter().enumerate().rev().find_map(value)
}
