//! Follows a script down its branches, to the servers that it starts. Nothing in it is run.

mod arithmetic;
mod blocks;
mod builtins;
mod condition;
mod directives;
mod expand;
mod facts;
mod inputs;
mod join;
mod jq;
mod loops;
mod operators;
mod parameter;
mod pattern;
mod printers;
mod programs;
mod read;
mod scope;
mod status;
mod streams;
mod syntax;
mod way;
mod written;

pub use self::written::written;

use self::expand::Expansion;
use self::scope::ARGUMENTS;
use self::status::{Names, Status};
use self::syntax::Word;
use self::way::{Shell, Way, Ways};
use super::open;
use super::place::Place;
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use crate::support::limits::LAUNCH_LINE_BYTES;
use crate::support::text;

/// How often a script is read, each time with more of its inputs taken to be given.
const MOST_READINGS: usize = 16;

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Script(&'a Text),
    /// A script, with the name of its file in the working folder.
    File(&'a Text, &'a str),
    /// As a container or a service is given them, with no shell to expand them.
    Words(&'a [Text]),
    /// What follows the image of the place, for its entry point.
    Image(&'a [Text]),
}

/// The servers that each way through `text` starts. The way that its defaults take comes first.
pub fn processes(text: &str, servers: &Servers) -> Result<Vec<Vec<ProcessSpec>>, String> {
    LAUNCH_LINE_BYTES.check(text.len())?;
    let decoded = text::decode(text.as_bytes())?;
    let text = without_fence(&decoded);
    if open::is_open(text) {
        return Err("it holds a code point that is no character".to_owned());
    }
    // A Dockerfile or a Compose file gives a command as a list.
    let list = text
        .trim()
        .trim_start_matches("CMD")
        .trim_start_matches("command:");
    let mut shell = Shell::new(servers, false);
    let ways = match serde_json::from_str::<Vec<String>>(list) {
        Ok(words) => {
            let words = Vec::from_iter(words.into_iter().map(Text::from));
            follow(&mut shell, Command::Words(&words), Place::default())?
        }
        Err(_) => follow(&mut shell, Command::Script(&text.into()), Place::default())?,
    };
    let started = |way: &Way| {
        way.started
            .iter()
            .map(|at| shell.started[*at].clone())
            .collect()
    };
    Ok(ways.iter().map(started).collect())
}

/// The servers that a command starts in `place` when each switch has its default. Where a condition
/// is open, they are those of both branches.
pub fn started(
    command: Command,
    place: Place,
    servers: &Servers,
) -> Result<Vec<ProcessSpec>, String> {
    let mut shell = Shell::new(servers, true);
    for _ in 0..MOST_READINGS {
        shell.started.clear();
        shell.written.clear();
        follow(&mut shell, command, place.clone())?;
        if !shell.may_start || !shell.inputs.require_more(!shell.started.is_empty()) {
            break;
        }
    }
    // A script that is written and not run here is for another machine, such as a new instance.
    if shell.started.is_empty() {
        let mut away = place;
        away.go_away();
        for text in std::mem::take(&mut shell.written) {
            follow(&mut shell, Command::Script(&text), away.clone())?;
        }
    }
    Ok(shell.started)
}

/// The place once a command has run there, with what it installed, wrote and downloaded.
pub fn prepared(command: Command, mut place: Place, servers: &Servers) -> Result<Place, String> {
    let ways = follow(&mut Shell::new(servers, true), command, place.clone())?;
    let succeeded = ways
        .into_iter()
        .filter(|way| way.status != Status::Known(false));
    let joined = succeeded
        .map(|way| way.scope.place)
        .reduce(|mut all, other| {
            all.join(&other);
            all
        });
    if let Some(after) = joined {
        place.keep_changes_of(&after);
    }
    Ok(place)
}

/// The words of `text` with the variables of `place`, each as one word whatever spaces it then has.
pub fn expanded(text: &Text, place: Place, servers: &Servers) -> Result<Vec<Text>, String> {
    texts_of(&syntax::words(text)?, place, servers)
}

/// `text` with the variables of `place`, as in a here-document.
pub fn interpolated(text: &Text, place: Place, servers: &Servers) -> Result<Text, String> {
    Ok(texts_of(&[syntax::document(text)?], place, servers)?.remove(0))
}

fn texts_of(words: &[Word], place: Place, servers: &Servers) -> Result<Vec<Text>, String> {
    let mut shell = Shell::new(servers, true);
    let mut way = Way::in_place(place);
    let mut expansion = Expansion::new(&mut shell, &mut way);
    words.iter().map(|word| expansion.text(word)).collect()
}

fn follow(shell: &mut Shell, command: Command, place: Place) -> Ways {
    let (text, path) = match command {
        Command::Script(text) => (text, None),
        Command::File(text, name) => (text, Some(place.absolute(name))),
        Command::Words(words) => {
            return shell.program(Way::in_place(place), words, &Text::default(), &Names::new());
        }
        Command::Image(words) => {
            let launched = shell.launcher.in_the_image(words, None, place.clone());
            return shell.launch(Way::in_place(place), launched);
        }
    };
    let required = (1..=shell.inputs.arguments).map(|number| open::variable(&number.to_string()));
    let arguments = required.chain([open::optional(ARGUMENTS)]).map(Text::from);
    let mut scope = shell.first_scope(text, path, arguments.collect(), place);
    if !shell.by_defaults {
        std::rc::Rc::make_mut(&mut scope.variables).remove(ARGUMENTS);
    }
    let script = shell.parsed(text)?;
    shell.script(
        vec![Way {
            scope,
            ..Way::default()
        }],
        &script,
    )
}

/// A line that is copied from a card's source comes between Markdown's backticks.
fn without_fence(text: &str) -> &str {
    let inside = || {
        let (_, rest) = text.trim().strip_prefix("```")?.split_once('\n')?;
        rest.strip_suffix("```")
    };
    inside().unwrap_or(text)
}
