//! One simple command: those that change the shell itself, and functions.

use super::expand::{Expansion, is_an_assignment};
use super::printers::formatted;
use super::scope::{ARGUMENTS, are_references, item};
use super::status::{Names, Status};
use super::syntax::{Node, Simple};
use super::way::{Flow, Shell, Way, Ways};
use crate::deploy::open::{self, Kind};
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_flag};

const DECLARATIONS: [&str; 6] = ["export", "local", "readonly", "declare", "typeset", "ENV"];

fn changes_the_shell(command: &str) -> bool {
    DECLARATIONS.contains(&command)
        || ["source", ".", "eval", "set", "unset", "cd"].contains(&command)
}

fn cut_short(space: &Text) -> String {
    let line = space
        .label("")
        .map(|at| format!(" on line {}", at.position().0 + 1));
    format!(
        "a space follows the backslash{}, so a shell ends the server's command there",
        line.unwrap_or_default()
    )
}

/// A command's words, and what went into them.
pub struct Call<'a> {
    /// The variables that are set for it alone.
    pub assigned: &'a [Text],
    pub words: &'a [Text],
    pub start: &'a Text,
    pub defaults: &'a Names,
    pub absent: &'a Names,
}

impl Shell<'_> {
    pub(super) fn simple(&mut self, mut way: Way, simple: &Simple) -> Ways {
        let only_assigns = simple.words.iter().all(is_an_assignment);
        let mut expansion = Expansion::new(self, &mut way);
        let mut all = Vec::new();
        for word in &simple.words {
            all.extend(expansion.words(std::slice::from_ref(word))?);
            if only_assigns && let Some(word) = all.pop() {
                expansion.assign(&word)?;
                expansion.defaults.clear();
            }
        }
        for (left, items) in &simple.arrays {
            let items = expansion.words(items)?;
            let name = left.trim_end_matches(['+', '=']);
            let scope = &mut expansion.way.scope;
            if all
                .split_first()
                .is_some_and(|(first, rest)| scope.makes_local(first, rest))
            {
                scope.hide(name);
            }
            scope.assign_array(left, &items, &expansion.defaults);
            expansion
                .shell
                .spend(scope.variable(name).size() * (1 + items.len() / 8))?;
            scope.variable(name).is_associative |= all
                .iter()
                .any(|word| word.starts_with('-') && word.contains('A'));
        }
        let Expansion {
            defaults,
            absent,
            status,
            ..
        } = expansion;
        if self.by_defaults {
            let is_absent =
                |word: &&Text| open::whole(word).is_some_and(|mark| mark.kind == Kind::Optional);
            all.drain(..all.iter().take_while(is_absent).count());
        }
        let (assigned, words) = all.split_at(
            all.iter()
                .take_while(|word| assignment(word).is_some())
                .count(),
        );
        if let Some(cut) = simple.cut.as_ref().filter(|_| self.by_defaults)
            && self.speaks_of_a_server(&all.join(" "))
        {
            return Err(cut_short(cut));
        }
        let call = Call {
            assigned,
            words,
            start: &simple.start,
            defaults: &defaults,
            absent: &absent,
        };
        self.redirected(way, &simple.redirections, |shell, way| {
            // An assignment fails with the command whose output it takes.
            let status = status.filter(|_| words.is_empty()).unwrap_or_default();
            shell.command(way.with(status), &call)
        })
    }

    fn command(&mut self, mut way: Way, call: &Call) -> Ways {
        let Call {
            assigned, defaults, ..
        } = *call;
        let Some((first, rest)) = call.words.split_first() else {
            assigned
                .iter()
                .for_each(|word| way.scope.assign(word, defaults));
            return Ok(vec![way]);
        };
        if let Some(body) = way.scope.functions.get(&**first).cloned() {
            return self.call(way, &body, call);
        }
        let scope = &mut way.scope;
        let count = || {
            rest.first()
                .and_then(|count| count.parse::<usize>().ok())
                .unwrap_or(1)
        };
        match &**first {
            _ if is_flag(first)
                && !way.started.is_empty()
                && self.may_belong_to_a_server(call.words) =>
            {
                return Err(
                    "a line begins with a flag, so the one before it lacks its backslash".into(),
                );
            }
            "local" | "declare" | "typeset" if self.by_defaults && are_references(rest) => {
                scope.refer(first, rest);
            }
            command if DECLARATIONS.contains(&command) => {
                scope.declare(command, rest, defaults);
                for (name, ..) in rest.iter().filter_map(|word| assignment(word)) {
                    self.name_the_output(&mut way, name);
                }
            }
            "builtin" | "command" if rest.first().is_some_and(|next| changes_the_shell(next)) => {
                return self.command(
                    way,
                    &Call {
                        words: rest,
                        ..*call
                    },
                );
            }
            "alias" if self.servers.are_set_by(&rest.concat()) => {
                scope.place.unread.insert(first.to_string());
            }
            // A whole command or an assignment that is not known, as `eval "$(...)"` runs.
            _ if open::first(first).is_some_and(|mark| {
                (first == mark && rest.is_empty()) || first.starts_with(&format!("{mark}="))
            }) =>
            {
                scope
                    .place
                    .unread
                    .extend(open::first(first).map(open::spelled));
                way.status = Status::Open(true);
            }
            "unset" => scope.unset(rest),
            "set" => scope.options(rest, defaults),
            "shift" if scope.variables.contains_key(ARGUMENTS) => {
                let values = &mut scope.variable(ARGUMENTS).values;
                let is_one = |value: &&Text| {
                    if self.by_defaults {
                        **value != *open::optional(ARGUMENTS)
                    } else {
                        !open::is_open(value)
                    }
                };
                values.drain(..values.iter().take_while(is_one).count().min(count()));
            }
            "cd" | "pushd" | "popd" => self.change_folder(&mut way, first, rest),
            "read" => {
                let given = assigned.iter().find_map(|word| word.strip_prefix("IFS="));
                let separators = given.unwrap_or(way.separators()).to_owned();
                way.read(rest, &separators, defaults);
            }
            "mapfile" | "readarray" => way.read_lines(rest, defaults),
            "getopts" if rest.len() > 1 => way.next_option(&rest[0], &rest[1]),
            "printf" if rest.len() > 2 && rest[0] == "-v" => match formatted(&rest[2..]) {
                Some(text) => scope.set(&rest[1], vec![text], defaults),
                None => {
                    self.lose(&open::variable(&rest[1]), &rest.join(" "));
                    way.forget(&rest[1]);
                }
            },
            ":" | "true" | "false" => way.status = Status::Known(first != "false"),
            "test" | "[" | "let" => way.status = self.condition(&mut way, call)?,
            "break" => way.flow = Flow::Break(count().saturating_sub(1)),
            "continue" => way.flow = Flow::Continue(count().saturating_sub(1)),
            "return" | "exit" => {
                way.flow = if first == "exit" {
                    Flow::Exit
                } else {
                    Flow::Return
                };
                let code = rest.first().and_then(|code| code.parse::<i64>().ok());
                way.status = code.map_or(Status::Open(true), |code| Status::Known(code == 0));
                if first == "exit" && way.started.is_empty() {
                    self.inputs.missed.extend(way.decided_by.iter().cloned());
                }
            }
            "eval" => return self.evaluate(way, &Text::joined(assigned.iter().chain(rest), " ")),
            "source" | "." => return self.source(way, rest),
            _ => return self.program(way, &[assigned, call.words].concat(), call.start, defaults),
        }
        Ok(vec![way])
    }

    /// A stray line after another command, such as a benchmark, does not spoil a whole script.
    fn may_belong_to_a_server(&self, words: &[Text]) -> bool {
        !self.by_defaults || self.is_after_a_server || self.speaks_of_a_server(&words.join(" "))
    }

    fn condition(&mut self, way: &mut Way, call: &Call) -> Result<Status, String> {
        let mut expansion = Expansion::new(self, way);
        expansion.defaults.clone_from(call.defaults);
        expansion.absent.clone_from(call.absent);
        let words = &call.words[1..];
        match &*call.words[0] {
            "let" => {
                let sums = words.iter().filter(|sum| !sum.trim().is_empty());
                let last = Vec::from_iter(sums.map(|sum| expansion.sum(sum))).pop();
                Ok(match last.map_or(Ok(1), |sum| sum.parse::<i64>()) {
                    Ok(result) => expansion.decided(result != 0, words),
                    Err(_) => Status::Open(true),
                })
            }
            "[" => expansion.test(&words[..words.len().saturating_sub(1)]),
            _ => expansion.test(words),
        }
    }

    fn change_folder(&self, way: &mut Way, command: &str, words: &[Text]) {
        let before = way.folder();
        let folder = match words.last() {
            _ if !self.by_defaults => return way.scope.place.enter(words.last()),
            _ if command == "popd" => way.scope.variable("DIRSTACK").values.pop(),
            Some(word) if word == "-" => way.scope.value("OLDPWD").cloned(),
            word => Some(word.cloned().unwrap_or_else(|| "~".into())),
        };
        if command == "pushd" {
            way.scope.variable("DIRSTACK").values.push(before.clone());
        }
        way.scope.variable("OLDPWD").values = vec![before];
        way.scope.place.enter(folder.as_ref());
    }

    /// A variable that holds only an unknown command's output is open under its own name, by which
    /// the user can give it.
    fn name_the_output(&mut self, way: &mut Way, name: &str) {
        let mark = way.scope.value(name).and_then(|value| open::whole(value));
        let is_given = || way.scope.place.supplied(name).is_some();
        if self.by_defaults && mark.is_some_and(|mark| mark.kind == Kind::Command || is_given()) {
            self.lose(
                &open::variable(name),
                way.scope.value(name).map_or("", Text::as_str),
            );
            way.forget(name);
        }
    }

    fn call(&mut self, mut way: Way, body: &Node, call: &Call) -> Ways {
        let outer = std::mem::take(&mut way.scope.hidden);
        way.scope.hide(ARGUMENTS);
        way.scope
            .set(ARGUMENTS, call.words[1..].to_vec(), call.defaults);
        way.scope.declare("local", call.assigned, call.defaults);
        way.scope.declare("export", call.assigned, call.defaults);
        let mut ways = self.node(way, body)?;
        for way in &mut ways {
            way.scope.reveal(outer.clone());
            if way.flow == Flow::Return {
                way.flow = Flow::Running;
            }
        }
        Ok(ways)
    }
}

impl Expansion<'_, '_> {
    fn assign(&mut self, word: &Text) -> Result<(), String> {
        if let Some((name, ..)) = assignment(word) {
            self.way.scope.assign(word, &self.defaults);
            self.shell.name_the_output(self.way, name);
        } else if let Some((name, key, ..)) = item(word) {
            let mut numbered = word.slice(0..name.len() + 1);
            numbered.push(&self.index(name, &key.into()));
            numbered.push_slice(word, name.len() + 1 + key.len()..word.len());
            self.way.scope.assign(&numbered, &self.defaults);
            self.shell.spend(self.way.scope.variable(name).size())?;
        }
        Ok(())
    }
}
