//! Finds the server in a command, behind whatever starts it, such as `sudo` or `docker run`.

use std::collections::BTreeMap;

use super::open;
use super::place::Place;
use super::process::ProcessSpec;
use super::program::{ImageRuns, Servers};
use super::software::Software;
use super::text::Text;
use super::word::{SHELLS, assignment, is_a_script, is_flag, program_of};
use super::wrappers::{self, Container, Wrappers};

/// These may mention a server without starting it.
const BYSTANDERS: &str = "echo printf logger pkill pgrep killall pidof ps grep egrep rg sed awk jq \
    cat curl git pip pip3 which type test ls cp mv ln rm chmod cmake make systemctl journalctl \
    log info warn error die fail";
/// Where an image keeps a script that is run by its name alone.
const PROGRAM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// A server's own command comes within so many words, and so many containers.
const MOST_WORDS: usize = 2048;
const MOST_CONTAINERS: usize = 4;

pub enum Launched {
    Server(ProcessSpec),
    Script {
        text: Text,
        /// That of its file, if it has one.
        path: Option<Text>,
        arguments: Vec<Text>,
        place: Place,
    },
}

pub struct Launcher<'a> {
    servers: &'a Servers,
    /// Whether the files that a command runs are opened, and what is optional is absent.
    is_a_scan: bool,
    /// Those that were started, by their names.
    containers: BTreeMap<String, Place>,
    depth: usize,
}

impl Launched {
    fn line(text: Text, arguments: &[Text], place: Place) -> Option<Self> {
        Some(Self::Script {
            text,
            path: None,
            arguments: arguments.to_vec(),
            place,
        })
    }
}

impl<'a> Launcher<'a> {
    pub fn new(servers: &'a Servers, is_a_scan: bool) -> Self {
        Self {
            servers,
            is_a_scan,
            containers: BTreeMap::new(),
            depth: 0,
        }
    }

    pub fn launched(
        &mut self,
        words: &[Text],
        input: Option<&Text>,
        mut place: Place,
    ) -> Option<Launched> {
        let servers = self.servers;
        let mut wrappers = Wrappers::new(servers, self.is_a_scan);
        let mut is_a_shell = false;
        for (at, word) in words.iter().enumerate().take(MOST_WORDS) {
            let before = &*words[at.saturating_sub(1)];
            let after = &words[at + 1..];
            let joined = word.split_once('=').filter(|_| word.starts_with("--"));
            let (option, value) = joined.unwrap_or((before, word));
            let value = &word.part(value);
            if (["--with", "--from"].contains(&option) || word.contains('@'))
                && let Some(package @ Software::Package { pin: Some(_), .. }) =
                    Software::package(value)
                && servers.installed_by(&package).is_some()
            {
                place.software.push(package);
            }
            let is_a_name = wrappers.expects_a_name();
            if !is_a_name && self.is_a_server(&words[at..], &wrappers) {
                return self.server(words[at..].to_vec(), place);
            }
            if wrappers.expects_a_command()
                && let Some(command) = self.behind_a_variable(word, after)
            {
                return self.server(after_entrypoint(command, after), place);
            }
            let takes_a_script =
                is_a_shell && is_flag(before) && !before.starts_with("--") && before.ends_with('c');
            let is_a_variable = assignment(word).is_some() && ["-e", "--env"].contains(&before);
            if takes_a_script || !is_a_variable && self.is_a_line(word, value, &wrappers) {
                // ssh joins its words into one line, and `sh -c` takes the rest for `$0`, `$1` and so on.
                return if wrappers.is_remote && !takes_a_script {
                    Launched::line(Text::joined(&words[at..], " "), &[], place)
                } else {
                    Launched::line(value.clone(), after.get(1..).unwrap_or_default(), place)
                };
            }
            if let Some(line) = self.of_a_launcher(value).filter(|_| wrappers.is_lost) {
                return Launched::line(line, &[], place);
            }
            let name = program_of(word);
            if self.is_a_scan
                && wrappers.expects_a_command()
                && let Some((path, text)) =
                    script_at(word, is_a_shell || wrappers.takes_a_script(), &place)
            {
                let (path, arguments) = (Some(path), after.to_vec());
                return Some(Launched::Script {
                    text,
                    path,
                    arguments,
                    place,
                });
            }
            if BYSTANDERS.split_whitespace().any(|other| other == name)
                && !is_flag(before)
                && !wrappers.expects_an_operand()
            {
                return None;
            }
            is_a_shell |= SHELLS.contains(&name) && !is_a_name;
            if !is_a_name
                && !wrappers.runs_an_image()
                && wrappers.may_name_an_image
                && (option.ends_with("-image") || wrappers::holds_a_server(servers, value))
            {
                place.use_image(value, servers);
            }
            if let Some(container) = wrappers.take(word, after, &mut place) {
                return self.in_a_container(container, word, after, input, place);
            }
        }
        let reads_a_script = is_a_shell || wrappers.is_remote || wrappers.takes_a_script();
        let script = input.filter(|_| reads_a_script && !wrappers.is_lost)?;
        Launched::line(script.clone(), &[], place)
    }

    /// A program's bare name may also be that of a container, a service or a target of a build.
    fn is_a_server(&self, words: &[Text], wrappers: &Wrappers) -> bool {
        self.servers.arguments(words).is_some_and(|arguments| {
            let is_bare =
                arguments.len() + 1 == words.len() && !program_of(&words[0]).contains('.');
            !is_bare
                || !wrappers.expects_an_operand()
                    && (!wrappers.is_lost || self.servers.mention_speculation(&arguments.join(" ")))
        })
    }

    /// The command that `$SERVER_BIN` or `$PROGRAM serve` stands for, where its arguments show that.
    fn behind_a_variable(&self, word: &str, arguments: &[Text]) -> Option<&'static str> {
        let name = open::whole(word)
            .filter(|_| self.is_a_scan)?
            .name
            .to_lowercase();
        let command = (self.servers.shown_by)(arguments)?;
        let fits = match command.split_once(' ') {
            Some((_, subcommand)) => arguments.first()? == subcommand,
            None => name.contains("server") && is_flag(arguments.first()?),
        };
        fits.then_some(command)
    }

    /// A launcher may take all of an engine's flags as one word, and they show which engine it is.
    fn of_a_launcher(&self, flags: &Text) -> Option<Text> {
        let is_whole = self.is_a_scan && is_flag(flags) && flags.contains("--model");
        let words = is_whole.then(|| Vec::from_iter(flags.words()))?;
        let command = (self.servers.shown_by)(&words).filter(|_| words.len() > 2)?;
        Some(Text::joined([&command.into(), flags], " "))
    }

    /// Any program may take a command line as one word, as ssh, tmux and `sbatch --wrap` do.
    fn is_a_line(&self, word: &str, value: &str, wrappers: &Wrappers) -> bool {
        let may_be_one = self.is_a_scan
            && !wrappers.is_lost
            && value.trim().contains(' ')
            && assignment(word).is_none();
        let is_sure = wrappers.is_remote && wrappers.expects_a_command();
        let runs_more = || value.contains(".sh") || self.servers.mention_speculation(value);
        self.servers.are_quoted_in(word)
            || may_be_one
                && wrappers.has_begun()
                && !value.starts_with(['-', '{'])
                && !value.ends_with(".sh")
                && (is_sure || runs_more())
    }

    /// `name` is the image or the running container, and `words` is what follows it.
    fn in_a_container(
        &mut self,
        container: Container,
        name: &Text,
        words: &[Text],
        input: Option<&Text>,
        mut place: Place,
    ) -> Option<Launched> {
        if container.is_running {
            if let Some(running) = self.containers.get(&**name) {
                place = place.inside(running);
            }
        } else {
            place.use_image(name, self.servers);
            let named = container.name.map(|name| (name.to_string(), place.clone()));
            self.containers.extend(named.filter(|_| self.is_a_scan));
        }
        if self.depth == MOST_CONTAINERS {
            return None;
        }
        self.depth += 1;
        let launched = match container.entrypoint {
            Some(program) if !program.is_empty() => {
                self.launched(&[&[program], words].concat(), input, place)
            }
            Some(_) => self.launched(words, input, place),
            None => self.in_the_image(words, input, place),
        };
        self.depth -= 1;
        launched
    }

    /// `words` are a command, or the arguments of the one that the place's image runs by itself.
    pub fn in_the_image(
        &mut self,
        words: &[Text],
        input: Option<&Text>,
        place: Place,
    ) -> Option<Launched> {
        let image = place.image.as_ref().and_then(Software::image);
        let program = image
            .as_ref()
            .and_then(|own| self.servers.installed_by(own));
        if let (Some(Software::Image(image)), Some(program)) = (&image, program) {
            match (program.started_by)(image, words) {
                Some(ImageRuns::Server(arguments)) => {
                    let argv = [vec![program.commands[0].into()], arguments].concat();
                    return self.server(argv, place);
                }
                Some(ImageRuns::Other) => return None,
                None => {}
            }
        }
        if let Some(first) = words.first().filter(|first| !is_flag(first)) {
            let launched = self.launched(words, input, place.clone());
            if launched.is_some() || wrappers::is_known(program_of(first)) || first == "sleep" {
                return launched;
            }
        }
        let own = image.and_then(|image| self.servers.installed_by(&image)?.entrypoint);
        let is_a_model = |word: &Text| {
            (word.contains('/') || open::is_open(word))
                && !word.ends_with(".py")
                && !word.ends_with(".sh")
        };
        let are_arguments = match words.split(|word| is_flag(word)).next()? {
            [] => true,
            [model] => is_a_model(model),
            [subcommand, model] => subcommand == "serve" && is_a_model(model),
            _ => false,
        };
        let shown = || (self.servers.shown_by)(words).filter(|_| self.is_a_scan && are_arguments);
        let command = own
            .filter(|_| self.is_a_scan || !words.is_empty())
            .or_else(shown)?;
        self.server(after_entrypoint(command, words), place)
    }

    fn server(&self, argv: Vec<Text>, place: Place) -> Option<Launched> {
        let only_prints = |word: &Text| {
            ["-h", "--help", "--version"].contains(&word.split('=').next().unwrap_or(word))
        };
        let serves = !self.servers.arguments(&argv)?.iter().any(only_prints);
        serves.then_some(Launched::Server(ProcessSpec { argv, place }))
    }
}

/// The path and the text of the script that `word` runs, if it is one of the deployment's own.
fn script_at(word: &Text, is_for_a_shell: bool, place: &Place) -> Option<(Text, Text)> {
    let in_a_folder = || {
        let mut paths = PROGRAM_FOLDERS
            .iter()
            .map(|folder| format!("{folder}/{word}"));
        paths.find_map(|path| place.find(&path))
    };
    let found = match word {
        _ if word.starts_with('-') || assignment(word).is_some() => None,
        _ if word.contains(['/', '.']) || is_for_a_shell => place.find(word).or_else(in_a_folder),
        _ => in_a_folder(),
    };
    found.filter(|(path, text)| is_for_a_shell || is_a_script(path, text))
}

/// The words after the image may have the subcommand themselves.
fn after_entrypoint(command: &str, arguments: &[Text]) -> Vec<Text> {
    let mut argv = Vec::from_iter(command.split(' ').map(Text::from));
    if argv.last() == arguments.first() {
        argv.pop();
    }
    argv.extend_from_slice(arguments);
    argv
}
