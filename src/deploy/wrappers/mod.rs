//! The words before a server in a command. A program or an option that is not known, and that
//! could give the server flags or variables, is noted as unread.

mod container;
mod known;

pub use self::container::{Container, holds_a_server};
use self::container::{are_options, is_docker};
use self::known::{Kind, Wrapper, has};
use super::open;
use super::place::Place;
use super::program::Servers;
use super::text::Text;
use super::word::{assignment, joined_module, program_of};
use crate::support::secrets;

/// Options that bring settings of their own, though their names do not say so.
const OPAQUE: &str = "--overrides --rcfile --init-file --rc --multi-prog";
/// Their values are names, whatever they look like.
const NAMING: &str = "--name -v --volume -w --workdir -e --env --entrypoint --hostname --label -l \
    --mount --network-alias --job-name -J -s -t -S";
/// Variables that make a wrapper or a shell set more.
const SOURCES: &str = "UV_ENV_FILE BASH_ENV";

/// The variables of a list such as Slurm's `ALL,NAME=VALUE,OTHER`.
pub fn listed(list: &Text) -> impl Iterator<Item = Text> {
    // A piece that begins with a digit is the rest of a value, such as a list of GPUs.
    let is_one = |item: &&str| !has("ALL NONE NIL", item) && !item.starts_with(char::is_numeric);
    list.split(',')
        .filter(|item| !item.is_empty())
        .filter(is_one)
        .map(|item| list.part(item))
}

pub fn is_known(program: &str) -> bool {
    known::named(program).is_some()
}

pub struct Wrappers<'a> {
    servers: &'a Servers,
    is_a_scan: bool,
    container: Container,
    /// The one whose words these are, by its name.
    current: Option<(String, &'static Wrapper)>,
    /// The words are those of a program that is not known.
    pub is_lost: bool,
    needs_a_subcommand: bool,
    operands: usize,
    /// An option whose value is the next word.
    option: Option<String>,
    /// Where the current one was started.
    host: Place,
    pub may_name_an_image: bool,
    pub is_remote: bool,
}

impl<'a> Wrappers<'a> {
    pub fn new(servers: &'a Servers, is_a_scan: bool) -> Self {
        Self {
            servers,
            is_a_scan,
            container: Container::default(),
            current: None,
            is_lost: false,
            needs_a_subcommand: false,
            operands: 0,
            option: None,
            host: Place::default(),
            may_name_an_image: false,
            is_remote: false,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.current.is_some()
    }

    pub fn expects_a_name(&self) -> bool {
        self.option
            .as_ref()
            .is_some_and(|option| has(NAMING, option))
    }

    pub fn expects_an_operand(&self) -> bool {
        self.has_begun() && self.operands > 0
    }

    pub fn expects_a_command(&self) -> bool {
        !self.is_lost
            && self.option.is_none()
            && !self.expects_an_operand()
            && !self.needs_a_subcommand
    }

    pub fn runs_an_image(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|(_, wrapper)| wrapper.runs_an_image)
    }

    /// Whether its input is a script, where it is given no command.
    pub fn takes_a_script(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|(name, _)| name == "sbatch")
    }

    /// Gives the container once `word` is its image, or its name.
    pub fn take(&mut self, word: &Text, after: &[Text], place: &mut Place) -> Option<Container> {
        let is_absent = open::is_open(word) && open::without_optional(word).is_empty();
        match self.option.take() {
            _ if word.starts_with('-') && !self.is_lost => self.take_option(word, place),
            // An option that is not known may have no value.
            Some(option)
                if !self.runs_an_image()
                    || has(NAMING, &option)
                    || !holds_a_server(self.servers, word) =>
            {
                self.take_value(&option, word, place);
            }
            _ if assignment(word).is_some() => place.pass_on(word, &Place::default()),
            // As in `docker run ${OPTIONS:-}`.
            _ if is_absent && !is_python(after) => {
                place
                    .unread
                    .extend((!self.is_a_scan).then(|| open::spelled(word)));
            }
            _ => return self.take_word(word, after, place),
        }
        None
    }

    fn take_word(&mut self, word: &Text, after: &[Text], place: &mut Place) -> Option<Container> {
        match &self.current {
            Some((_, wrapper)) if has(wrapper.subcommands, word) => {
                self.needs_a_subcommand = wrapper.runs_an_image && word == "container";
                if word == "exec" {
                    self.container.entrypoint = Some(Text::default());
                    self.container.is_running = wrapper.kind == Kind::Container;
                }
            }
            Some((name, _)) if self.needs_a_subcommand => {
                let name = format!("{name} {}", shown(word));
                self.lose(name, place);
            }
            Some((_, wrapper))
                if wrapper.runs_an_image && are_options(self.servers, word, after) =>
            {
                place.unread.insert(open::spelled(word));
            }
            Some((_, wrapper)) if wrapper.runs_an_image => {
                return Some(std::mem::take(&mut self.container));
            }
            Some(_) if self.operands > 0 => self.operands -= 1,
            _ if open::is_open(word) && is_python(after) => self.enter("python", place),
            _ if self.is_a_scan && open::is_open(word) && is_docker(after) => {
                self.enter("docker", place)
            }
            _ => self.enter(word, place),
        }
        None
    }

    fn lose(&mut self, name: String, place: &mut Place) {
        if !self.is_lost {
            place.unread.insert(name);
        }
        self.current = None;
        self.is_lost = true;
    }

    fn enter(&mut self, word: &str, place: &mut Place) {
        let name = program_of(word);
        let Some(wrapper) = known::named(name) else {
            return self.lose(shown(word), place);
        };
        self.host = place.clone();
        let sources = SOURCES
            .split(' ')
            .filter(|name| self.host.environment.contains_key(*name));
        place.unread.extend(sources.map(|name| format!("${name}")));
        match wrapper.kind {
            Kind::Container => place.enter_container(),
            Kind::Remote => {
                place.go_away();
                // A launch line may be for a login that passes them on.
                place.environment.retain(|_, _| !self.is_a_scan);
            }
            Kind::Plain | Kind::Scheduler => {}
        }
        // Apptainer takes both beginnings, and prefers its own.
        for start in ["SINGULARITYENV_", "APPTAINERENV_"] {
            let given = self
                .host
                .environment
                .iter()
                .filter(|_| has(wrapper.names, "apptainer"))
                .filter_map(|(name, value)| {
                    Some((name.strip_prefix(start)?.to_owned(), value.clone()))
                });
            place.environment.extend(given);
        }
        self.may_name_an_image |= matches!(wrapper.kind, Kind::Container | Kind::Scheduler);
        self.is_remote |= wrapper.kind == Kind::Remote;
        self.needs_a_subcommand = !wrapper.subcommands.is_empty();
        self.operands = wrapper.operands;
        self.is_lost = false;
        self.current = Some((name.to_owned(), wrapper));
    }

    fn take_option(&mut self, word: &Text, place: &mut Place) {
        let Some((_, wrapper)) = self.current.as_ref().filter(|_| word != "--") else {
            return;
        };
        let (option, value) = if word.starts_with("--") || !wrapper.joins_options {
            let joined = word.split_once('=');
            let (option, value) =
                joined.map_or((&**word, None), |(name, value)| (name, Some(value)));
            (option.to_owned(), value)
        } else {
            // In `-ite NAME` or `-eNAME`, the first letter that is no switch has the value.
            let is_a_switch = |letter| has(wrapper.switches, &format!("-{letter}"));
            let mut rest = word[1..].trim_start_matches(is_a_switch).chars();
            let Some(letter) = rest.next() else { return };
            let value = Some(rest.as_str()).filter(|value| !value.is_empty());
            (
                format!("-{letter}"),
                value.map(|value| value.trim_start_matches('=')),
            )
        };
        match value {
            _ if has(wrapper.switches, &option) => {}
            Some(value) => self.take_value(&option, &word.part(value), place),
            None => self.option = Some(option),
        }
    }

    fn take_value(&mut self, option: &str, value: &Text, place: &mut Place) {
        let Some((name, wrapper)) = &self.current else {
            return;
        };
        let is_a_program = |name: &str| {
            name.is_empty()
                || known::named(name).is_some()
                || self.servers.have_the_entrypoint(name)
        };
        let is_understood = match option {
            _ if has(wrapper.variable, option) => {
                place.pass_on(value, &self.host);
                true
            }
            _ if has(wrapper.variables, option) => {
                listed(value).for_each(|variable| place.pass_on(&variable, &self.host));
                true
            }
            "--env-file" => {
                place.pass_on_file(value, &self.host, wrapper.kind == Kind::Container);
                // uv leaves a variable that is already set as it is.
                if name.starts_with("uv") {
                    place.environment.extend(self.host.environment.clone());
                }
                true
            }
            "-u" | "--unset" if name == "env" => {
                place.environment.remove(&**value);
                true
            }
            "--entrypoint" => {
                self.container.entrypoint = Some(value.clone());
                self.is_a_scan || is_a_program(program_of(value))
            }
            "--name" if wrapper.runs_an_image => {
                self.container.name = Some(value.clone());
                if self.is_a_scan && !open::is_open(value) {
                    place.name = Some(value.to_string());
                }
                true
            }
            _ => {
                if wrapper.kind != Kind::Plain {
                    place.mount(option, value);
                }
                let is_about_variables = option.contains("env") || option.contains("export");
                !(is_about_variables || has(OPAQUE, option) || self.servers.are_set_by(value))
            }
        };
        if !is_understood {
            place
                .unread
                .insert(open::spelled(&format!("{name} {option}")));
        }
    }
}

/// Whether a program that has these arguments is Python, whatever it is called.
fn is_python(arguments: &[Text]) -> bool {
    let mut options = arguments.iter().take_while(|word| word.starts_with('-'));
    options.any(|word| word == "-m" || joined_module(word).is_some())
}

fn shown(word: &str) -> String {
    let first = word.split_whitespace().next().unwrap_or(word);
    secrets::redact(&open::spelled(first))
}
