//! One simple command: those that change the shell itself, functions, and programs.

use super::condition::{self, Status};
use super::expand::{ARGUMENTS, Expansion, Variable};
use super::scope::{Names, Scope};
use super::syntax;
use super::tree::{Node, Simple};
use super::way::{Flow, Shell, Way, Ways, resumed};
use crate::deploy::command::{self, Launched};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_flag, is_in_a_name};
use crate::support::limits::LAUNCH_NESTING;

const DECLARATIONS: [&str; 6] = ["export", "local", "readonly", "declare", "typeset", "ENV"];
const PREPARATIONS: &str = "echo printf mkdir ulimit umask module conda apt apt-get sleep chmod";
/// The ends of the paths of files that set up Python or a toolkit, and not the server.
const TOOL_SETTINGS: &str = "/activate /conda.sh /mamba.sh /modules.sh /.bashrc /.bash_profile \
    /.profile /etc/profile /set_env.sh /setvars.sh /.cargo/env /.local/bin/env";

fn changes_the_shell(command: &str) -> bool {
    DECLARATIONS.contains(&command)
        || ["source", ".", "eval", "set", "unset", "cd"].contains(&command)
}

impl Shell<'_> {
    pub(super) fn simple(&mut self, mut way: Way, simple: &Simple) -> Ways {
        let mut expansion = Expansion::new(self.servers, &mut way.scope.variables);
        let words = expansion.words(&simple.words)?;
        let arrays = simple
            .arrays
            .iter()
            .map(|(left, items)| Ok((left, expansion.words(items)?)));
        let arrays: Vec<_> = arrays.collect::<Result<_, String>>()?;
        let input = simple.input.as_ref().map(|word| expansion.text(word));
        let input = input.transpose()?;
        let outputs = expansion.words(&simple.outputs)?;
        let defaults = expansion.defaults;
        let commands = expansion.commands;
        self.spend(expansion.bytes)?;

        let mut ways = vec![way];
        for script in &commands {
            ways = self.each(ways, |shell, way| {
                shell.subshell(way.scope.clone(), way, script)
            })?;
        }
        self.each(ways, |shell, mut way| {
            for (left, items) in &arrays {
                if words.first().is_some_and(|word| word == "local") {
                    way.scope.hide(left.trim_end_matches(['+', '=']));
                }
                way.scope.assign(left, items.clone(), true, &defaults);
            }
            let content = input.as_ref().filter(|_| words == ["cat"]);
            for file in &outputs {
                way.scope.place.write(file, content);
            }
            // An assignment fails with the command whose output it takes.
            way.status = if commands.is_empty() {
                Status::Expected
            } else {
                Status::Open(true)
            };
            shell.command(way, &words, input.as_ref(), &defaults)
        })
    }

    fn command(
        &mut self,
        mut way: Way,
        all: &[Text],
        input: Option<&Text>,
        defaults: &Names,
    ) -> Ways {
        let (assigned, words) =
            all.split_at(all.iter().take_while(|w| assignment(w).is_some()).count());
        let Some((first, rest)) = words.split_first() else {
            assigned
                .iter()
                .for_each(|word| way.scope.assign_word(word, defaults));
            return Ok(vec![way]);
        };
        if let Some(body) = way.scope.functions.get(&**first).cloned() {
            return self.call(way, &body, assigned, rest, defaults);
        }
        let scope = &mut way.scope;
        match &**first {
            _ if is_flag(first) && !way.started.is_empty() => {
                return Err(
                    "a line begins with a flag, so the one before it lacks its backslash".into(),
                );
            }
            command if DECLARATIONS.contains(&command) => scope.declare(command, rest, defaults),
            "builtin" | "command" if rest.first().is_some_and(|next| changes_the_shell(next)) => {
                return self.command(way, &[assigned, rest].concat(), input, defaults);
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
            "unset" => scope
                .variables
                .extend(rest.iter().map(|n| (n.to_string(), Variable::default()))),
            "set" => scope.options(rest, defaults),
            "shift" => {
                let count = rest
                    .first()
                    .and_then(|count| count.parse().ok())
                    .unwrap_or(1);
                if let Some(Variable { values, .. }) = scope.variables.get_mut(ARGUMENTS) {
                    let known = values.iter().take_while(|value| !open::is_open(value));
                    values.drain(..known.count().min(count));
                }
            }
            "cd" | "pushd" => scope.place.enter(rest.last()),
            // These give values that are not known to whatever they name.
            "read" | "mapfile" | "readarray" | "getopts" | "let" | "printf" => {
                let text = rest.join(" ");
                let assigns = match &**first {
                    "let" => {
                        text.contains("++")
                            || text.contains("--")
                            || text.replace("==", "").contains('=')
                    }
                    "printf" => text.starts_with("-v"),
                    _ => true,
                };
                let names = text.split(|c| !is_in_a_name(c)).filter(|_| assigns);
                names.for_each(|name| scope.forget(name));
                way.status = Status::Open(true);
            }
            ":" | "true" | "false" => way.status = Status::Known(first != "false"),
            "test" => way.status = condition::test(rest, !defaults.is_empty()),
            "[" | "[[" => {
                let inside = &rest[..rest.len().saturating_sub(1)];
                way.status = condition::test(inside, !defaults.is_empty());
            }
            "break" => way.flow = Flow::Break,
            "continue" => way.flow = Flow::Continue,
            "return" | "exit" => {
                way.flow = if first == "exit" {
                    Flow::Exit
                } else {
                    Flow::Return
                };
                way.status =
                    condition::test(&[rest.concat().into(), "-eq".into(), "0".into()], false);
            }
            "eval" => {
                let line = Text::joined(assigned.iter().chain(rest), " ");
                return self.inside(|shell| shell.script(vec![way], &syntax::parse(&line)?));
            }
            "source" | "." => return self.source(way, rest.first().map_or("", Text::as_str)),
            // One item of an array.
            _ if first.contains("]=") || first.contains("]+=") => {
                scope.forget(first.split('[').next().unwrap_or(first));
            }
            _ => return self.program(way, all, input, defaults),
        }
        Ok(vec![way])
    }

    fn call(
        &mut self,
        mut way: Way,
        body: &Node,
        assigned: &[Text],
        arguments: &[Text],
        defaults: &Names,
    ) -> Ways {
        let outer = std::mem::take(&mut way.scope.hidden);
        way.scope.hide(ARGUMENTS);
        way.scope.set(ARGUMENTS, arguments.to_vec(), defaults);
        way.scope.declare("local", assigned, defaults);
        way.scope.declare("export", assigned, defaults);
        let back = |mut way: Way| {
            for (name, hidden) in std::mem::replace(&mut way.scope.hidden, outer.clone()) {
                match hidden {
                    Some(variable) => way.scope.variables.insert(name, variable),
                    None => way.scope.variables.remove(&name),
                };
            }
            way
        };
        let ways = resumed(self.node(way, body)?, Flow::Return);
        Ok(ways.into_iter().map(back).collect())
    }

    fn inside(&mut self, read: impl FnOnce(&mut Self) -> Ways) -> Ways {
        self.inner_shells += 1;
        LAUNCH_NESTING.check(self.inner_shells)?;
        let ways = read(self);
        self.inner_shells -= 1;
        ways
    }

    fn source(&mut self, mut way: Way, file: &str) -> Ways {
        if ["", "activate"].contains(&file)
            || TOOL_SETTINGS.split(' ').any(|end| file.ends_with(end))
        {
            return Ok(vec![way]);
        }
        let Some(text) = way.scope.place.read(file) else {
            way.scope.place.unread.insert(open::spelled(file));
            return Ok(vec![way]);
        };
        self.spend(text.len())?;
        let script = syntax::parse(&text).map_err(|cause| format!("{file}: {cause}"))?;
        let ways = self.inside(|shell| shell.script(vec![way], &script))?;
        Ok(resumed(ways, Flow::Return))
    }

    pub(super) fn program(
        &mut self,
        mut way: Way,
        words: &[Text],
        input: Option<&Text>,
        defaults: &Names,
    ) -> Ways {
        let first = words.first().map_or("", Text::as_str);
        let is_prepared = first != "echo" && way.scope.place.prepare(self.servers, words);
        let mut place = way.scope.place.clone();
        place.defaults.extend(defaults.iter().cloned());
        for (name, variable) in way.scope.variables.iter().filter(|(_, v)| v.is_exported) {
            place
                .environment
                .insert(name.clone(), Text::joined(&variable.values, ""));
            place.defaults.extend(variable.defaults.iter().cloned());
        }
        way.status = if is_prepared || PREPARATIONS.split(' ').any(|name| name == first) {
            Status::Expected
        } else {
            Status::Open(true)
        };
        let mut ways = match command::launched(self.servers, words, input, place) {
            None => vec![way],
            Some(Launched::Server(server)) => {
                if !way.started.contains(&server) {
                    way.started.push(server);
                }
                vec![way]
            }
            Some(Launched::Shell(text, arguments, place)) => {
                let defaults = place.defaults.clone();
                let mut inner = Scope::inheriting(place);
                inner.set(ARGUMENTS, arguments, &defaults);
                self.inside(|shell| shell.subshell(inner, way, &syntax::parse(&text)?))?
            }
        };
        if first == "exec" && words.len() > 1 {
            ways.iter_mut().for_each(|way| way.flow = Flow::Exit);
        }
        Ok(ways)
    }
}
