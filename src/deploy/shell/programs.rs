//! Commands that run something else: a server, another script, or a program that is not known.

use super::directives;
use super::scope::{ARGUMENTS, Scope};
use super::status::{Names, Status};
use super::syntax::{self, Script};
use super::way::{Flow, Shell, Way, Ways};
use crate::deploy::command::Launched;
use crate::deploy::open::{self, Kind};
use crate::deploy::place::Place;
use crate::deploy::process::ProcessSpec;
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_flag, program_of};
use crate::support::limits::{LAUNCH_NESTING, SCRIPT_BYTES, SCRIPT_NESTING, SCRIPT_SERVERS};

/// They print nothing that a script reads, and are not expected to fail.
const PREPARATIONS: &str = "mkdir ulimit umask module apt apt-get sleep chmod touch trap";
/// The ends of the paths of files that set up Python or a toolkit, and not the server.
const TOOL_SETTINGS: &str = "/activate /conda.sh /mamba.sh /modules.sh /.bashrc /.bash_profile \
    /.profile /etc/profile /set_env.sh /setvars.sh /.cargo/env /.local/bin/env /etc/os-release";

impl Shell<'_> {
    pub(super) fn parsed(&mut self, text: &Text) -> Result<Script, String> {
        SCRIPT_BYTES.check(text.len())?;
        self.spend(text.len())?;
        self.may_start = self.may_start || self.speaks_of_a_server(text);
        syntax::parse(text)
    }

    /// Reads a script inside this one. Nothing if a scan does well without it: it is already
    /// running, or it says nothing of a server and is no script that can be read.
    fn inside(
        &mut self,
        text: &Text,
        arguments: &[Text],
        run: impl FnOnce(&mut Self, &Script) -> Ways,
    ) -> Result<Option<Vec<Way>>, String> {
        let call = (text.clone(), arguments.to_vec());
        if self.by_defaults && self.inner_shells.contains(&call) {
            return Ok(None);
        }
        let script = match self.parsed(text) {
            Err(_) if self.by_defaults && !self.speaks_of_a_server(text) => return Ok(None),
            parsed => parsed?,
        };
        self.inner_shells.push(call);
        let limit = if self.by_defaults {
            SCRIPT_NESTING
        } else {
            LAUNCH_NESTING
        };
        limit.check(self.inner_shells.len())?;
        let ways = run(self, &script);
        self.inner_shells.pop();
        ways.map(Some)
    }

    pub(super) fn evaluate(&mut self, mut way: Way, line: &Text) -> Ways {
        let ways = self.inside(line, &[], |shell, script| {
            shell.script(vec![way.clone()], script)
        })?;
        Ok(ways.unwrap_or_else(|| {
            way.scope.place.unread.insert("eval".to_owned());
            vec![way]
        }))
    }

    pub(super) fn source(&mut self, mut way: Way, words: &[Text]) -> Ways {
        let Some((file, arguments)) = words.split_first() else {
            return Ok(vec![way]);
        };
        let place = &way.scope.place;
        let found = if self.by_defaults {
            place.find(file)
        } else {
            place.read(file).map(|text| (file.clone(), text))
        };
        let is_for_a_tool =
            file == "activate" || TOOL_SETTINGS.split(' ').any(|end| file.ends_with(end));
        let is_our_own = self.by_defaults && found.is_some() && !file.ends_with("activate");
        if is_for_a_tool && !is_our_own {
            return Ok(vec![way]);
        }
        let mut ways = None;
        if let Some((path, text)) = found {
            let mut inner = way.clone();
            inner.scope.variable("BASH_SOURCE").values.insert(0, path);
            if !arguments.is_empty() {
                inner
                    .scope
                    .set(ARGUMENTS, arguments.to_vec(), &Names::new());
            }
            let read = self.inside(&text, arguments, |shell, script| {
                shell.script(vec![inner], script)
            });
            ways = read.map_err(|cause| format!("{}: {cause}", open::spelled(file)))?;
        }
        let Some(mut ways) = ways else {
            way.scope.place.unread.insert(open::spelled(file));
            return Ok(vec![way.with(Status::Open(true))]);
        };
        let restored = ["BASH_SOURCE", ARGUMENTS];
        for inner in &mut ways {
            for name in &restored[..1 + usize::from(!arguments.is_empty())] {
                let outer = way
                    .scope
                    .variables
                    .get(*name)
                    .map(|variable| (**variable).clone());
                inner.scope.insert(name, outer.unwrap_or_default());
            }
            if inner.flow == Flow::Return {
                inner.flow = Flow::Running;
            }
        }
        Ok(ways)
    }

    pub(super) fn program(
        &mut self,
        mut way: Way,
        all: &[Text],
        start: &Text,
        defaults: &Names,
    ) -> Ways {
        let words = &all[all
            .iter()
            .take_while(|word| assignment(word).is_some())
            .count()..];
        let first = words.first().map_or("", Text::as_str);
        self.is_after_a_server = false;
        self.spend(all.iter().map(|word| word.len()).sum())?;
        let printed = self.printed(&way, words);
        if self.tee(&mut way, words)? || printed.is_some() {
            let printed = printed.or(way.input.clone());
            way.print(&printed.unwrap_or_else(|| open::command("tee").into()));
            self.spend(way.output.as_ref().map_or(0, |output| output.len()))?;
            return Ok(vec![way.with(Status::Expected)]);
        }
        if way.output.is_some() {
            let input = way.input.as_deref().unwrap_or_default();
            self.lose(
                &unknown_output(words),
                &format!("{} {input}", words.join(" ")),
            );
        }
        if self.by_defaults && self.keeps_files_known(&mut way, words)? {
            way.print(&unknown_output(words).into());
            return Ok(vec![way.with(Status::Expected)]);
        }
        let is_prepared = way.scope.place.prepare(self.servers, words);
        let mut place = self.place_of(&way, defaults)?;
        if self.by_defaults && place.started_by.is_none() && !start.is_empty() {
            place.started_by = Some(start.clone());
        }
        let launched = self.launcher.launched(all, way.input.as_ref(), place);
        let is_routine = PREPARATIONS.split(' ').any(|name| name == first);
        let is_silent = is_routine && self.by_defaults;
        if !is_silent && !matches!(launched, Some(Launched::Script { .. })) {
            way.print(&unknown_output(words).into());
        }
        let is_expected = is_prepared || is_routine || first == "conda";
        let way = way.with(if is_expected {
            Status::Expected
        } else {
            Status::Open(true)
        });
        let mut ways = self.launch(way, launched)?;
        let runs_a_command = words
            .iter()
            .skip(1)
            .any(|word| **word != open::optional(ARGUMENTS));
        if first == "exec" && (runs_a_command || !self.by_defaults && words.len() > 1) {
            ways.iter_mut().for_each(|way| way.flow = Flow::Exit);
        }
        Ok(ways)
    }

    /// Where a program runs that this way starts, with the variables that are exported.
    pub(super) fn place_of(&mut self, way: &Way, defaults: &Names) -> Result<Place, String> {
        let mut place = Place::clone(&way.scope.place);
        place.defaults.extend(defaults.iter().cloned());
        for (name, variable) in way.scope.variables.iter().filter(|(_, v)| v.is_exported) {
            let value = way.facts.applied(&Text::joined(&variable.values, ""));
            self.spend(value.len() / 8)?;
            place.environment.insert(name.clone(), value);
            place.defaults.extend(variable.defaults.iter().cloned());
        }
        Ok(place)
    }

    pub(super) fn launch(&mut self, mut way: Way, launched: Option<Launched>) -> Ways {
        match launched {
            None => {}
            Some(Launched::Server(server)) => {
                let mut server = if self.by_defaults {
                    with_defaults(server)
                } else {
                    server
                };
                self.refuse_lost_flags(&server)?;
                let choice = self.choices(&way).into_iter().next();
                server.place.name = choice.map(|(_, value)| value).or(server.place.name);
                self.spend(64 * self.started.len())?;
                let known = self.started.iter().position(|other| *other == server);
                let at = known.unwrap_or(self.started.len());
                self.started.extend(known.is_none().then_some(server));
                SCRIPT_SERVERS.check(self.started.len())?;
                if !way.started.contains(&at) {
                    way.started.push(at);
                }
                self.is_after_a_server = true;
            }
            Some(Launched::Script {
                text,
                path,
                arguments,
                place,
            }) => {
                self.written.retain(|other| *other != text);
                let mut inner = way.clone();
                inner.input.take_if(|input| *input == text);
                let scope = self.first_scope(&text, path, arguments.clone(), place);
                let ways = self.inside(&text, &arguments, |shell, script| {
                    shell.subshell(scope, inner, script)
                })?;
                return Ok(ways.unwrap_or_else(|| vec![way]));
            }
        }
        Ok(vec![way])
    }

    /// A server whose speculation is all in an open value would be taken for a plain one.
    fn refuse_lost_flags(&self, server: &ProcessSpec) -> Result<(), String> {
        let line = server.argv.join(" ");
        match server.argv.iter().find(|word| self.lost_in(word).is_some()) {
            Some(word) if self.by_defaults && !self.servers.mention_speculation(&line) => {
                let name = open::first(word).map(open::spelled).unwrap_or_default();
                Err(format!(
                    "its speculation flags reach the server through `{name}`, whose value cannot be worked out"
                ))
            }
            _ => Ok(()),
        }
    }

    /// That of a new shell, which is given `text` from the file at `path`.
    pub(super) fn first_scope(
        &self,
        text: &Text,
        path: Option<Text>,
        arguments: Vec<Text>,
        place: Place,
    ) -> Scope {
        let defaults = place.defaults.clone();
        let mut scope = Scope::inheriting(place);
        directives::apply(self.servers, text, &mut scope);
        scope.set(ARGUMENTS, arguments, &defaults);
        for name in path.iter().flat_map(|_| ["0", "BASH_SOURCE"]) {
            scope.variable(name).values = Vec::from_iter(path.clone());
        }
        scope
    }
}

fn unknown_output(words: &[Text]) -> String {
    let texts = Vec::from_iter(words.iter().map(Text::as_str));
    match texts[..] {
        // The program is that one, wherever it is.
        ["which", name] | ["command", "-v", name] => format!("{}/{name}", open::command("which")),
        [name] => open::command(program_of(name)),
        [name, ..] if !open::is_open(name) => open::command(&format!("{}...", program_of(name))),
        _ => open::command("..."),
    }
}

/// As it starts when nothing is given that the script can do without.
fn with_defaults(mut server: ProcessSpec) -> ProcessSpec {
    let ProcessSpec { argv, place } = &mut server;
    argv.retain(|word| **word != open::optional(ARGUMENTS));
    place
        .environment
        .retain(|_, value| value.is_empty() || !open::without_optional(value).is_empty());
    for word in argv.iter_mut().chain(place.environment.values_mut()) {
        // The server would refuse an empty argument, so one must be given.
        let rest = open::without_optional(word);
        let is_needed = rest.is_empty() || is_flag(&rest) && rest.ends_with('=');
        *word = open::replaced(word, |kind, name| match kind {
            Kind::Optional if !is_needed => {
                place
                    .defaults
                    .extend((name != ARGUMENTS).then(|| name.to_owned()));
                Some(String::new())
            }
            Kind::Optional | Kind::Unset => Some(open::variable(name)),
            Kind::Variable | Kind::Command => None,
        });
    }
    server
}
