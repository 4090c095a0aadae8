//! How the servers that the caller is looking for are told from other programs.

use std::sync::LazyLock;

use regex::Regex;

use super::software::{Image, Software};
use super::text::Text;
use super::word::{joined_module, program_of};

pub struct Program {
    /// Each is a program or a Python module, with any subcommand after a space.
    pub commands: &'static [&'static str],
    /// The name under which pip installs it.
    pub package: &'static str,
    pub is_in_image: fn(&Image) -> bool,
    /// The one of `commands` that its image runs by itself.
    pub entrypoint: Option<&'static str>,
    /// What an image of its makers' does with a container's words, where that is more particular.
    pub started_by: fn(&Image, &[Text]) -> Option<ImageRuns>,
    /// If operators start it where a file gives no command, the variable that gives it more flags.
    pub operator_flags: Option<&'static str>,
    /// The beginnings of the names of its own variables.
    pub variables: &'static [&'static str],
    /// Parts of the flags, keys and variables that switch its speculation on.
    pub marks: &'static [&'static str],
}

pub enum ImageRuns {
    /// With these arguments.
    Server(Vec<Text>),
    Other,
}

pub struct Servers {
    pub programs: Vec<&'static Program>,
    /// Whether a server is the same with these arguments and without them.
    pub are_harmless: fn(&[String]) -> bool,
    /// For arguments alone, the command of the program that speculates by them.
    pub shown_by: fn(&[Text]) -> Option<&'static str>,
    /// For a file with these keys, the words before its name that start a speculative server.
    pub configured_by: fn(&[&Text]) -> Option<String>,
}

impl Program {
    /// What follows its command, if `argv` begins with one.
    pub fn arguments<'a>(&self, argv: &'a [Text]) -> Option<&'a [Text]> {
        let (first, rest) = argv.split_first()?;
        let program = joined_module(first).unwrap_or(program_of(first));
        let after = |command: &&str| match command.split_once(' ') {
            Some((name, subcommand)) => {
                let (second, rest) = rest.split_first()?;
                (name == program && second == subcommand).then_some(rest)
            }
            None => (*command == program).then_some(rest),
        };
        self.commands.iter().find_map(after)
    }

    pub fn comes_with(&self, software: &Software) -> bool {
        match software {
            Software::Image(image) => (self.is_in_image)(image),
            Software::Package { name, .. } => name.eq_ignore_ascii_case(self.package),
        }
    }
}

impl Servers {
    pub(super) fn arguments<'a>(&self, argv: &'a [Text]) -> Option<&'a [Text]> {
        self.programs.iter().find_map(|own| own.arguments(argv))
    }

    pub(super) fn installed_by(&self, software: &Software) -> Option<&Program> {
        let mut programs = self.programs.iter().copied();
        programs.find(|own| own.comes_with(software))
    }

    /// Whether one word is a whole command line, with a server's command in it.
    pub(super) fn are_quoted_in(&self, word: &str) -> bool {
        word.split_whitespace().nth(1).is_some() && self.are_named_in(word)
    }

    pub(super) fn are_named_in(&self, text: &str) -> bool {
        let spaced = Vec::from_iter(text.split_whitespace()).join(" ");
        let mut commands = self.programs.iter().flat_map(|own| own.commands);
        commands.any(|command| spaced.contains(command))
    }

    pub(super) fn mention_speculation(&self, text: &str) -> bool {
        let mut marks = self.programs.iter().flat_map(|own| own.marks);
        marks.any(|mark| text.contains(mark))
    }

    pub(super) fn have_the_entrypoint(&self, program: &str) -> bool {
        let mut entrypoints = self.programs.iter().filter_map(|own| own.entrypoint);
        entrypoints.any(|command| command.split(' ').next() == Some(program))
    }

    /// Whether `text` sets a variable that a server obeys, or names a file of them to systemd.
    pub(super) fn are_set_by(&self, text: &str) -> bool {
        static NAMES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\w+=").expect("the pattern is a constant"));
        let starts = self.programs.iter().flat_map(|own| own.variables);
        let marks = starts.chain(&["HF_ENDPOINT=", "EnvironmentFile="]);
        let mut names = NAMES.find_iter(text);
        names.any(|name| marks.clone().any(|mark| name.as_str().contains(mark)))
    }
}
