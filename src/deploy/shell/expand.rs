//! Words to the text that a shell would pass on. No variable is known that the script does not set.

use std::collections::{BTreeMap, BTreeSet};

use super::arithmetic;
use super::tree::{Node, Parameter, Part, Script, Word, literal};
use crate::deploy::open;
use crate::deploy::program::Servers;
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, program_of};
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// The arguments of a function or of the script are kept under this name.
pub const ARGUMENTS: &str = "@";

/// The beginnings of the commands that print shell code for a tool, and none for the server. One
/// that begins with a space follows any program, since conda is often named by a variable.
const TOOL_HOOKS: [&str; 12] = [
    " shell.bash ",
    " shell.zsh ",
    " shell.posix ",
    " shell hook ",
    "pixi shell-hook ",
    "pyenv init ",
    "pyenv virtualenv-init ",
    "brew shellenv ",
    "mise activate ",
    "spack load ",
    "modulecmd bash ",
    "ssh-agent ",
];

pub type Variables = BTreeMap<String, Variable>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Several for an array, and none once it is unset.
    pub values: Vec<Text>,
    pub is_exported: bool,
    /// The variables whose defaults went into it, so that the environment may give it another value.
    pub defaults: BTreeSet<String>,
}

pub struct Expansion<'a, 'b> {
    servers: &'a Servers,
    variables: &'a mut Variables,
    /// As for a variable.
    pub defaults: BTreeSet<String>,
    /// The substitutions whose output is not known. One of them may start the server.
    pub commands: Vec<&'b Script>,
    pub bytes: usize,
}

/// Words, the last of which may still be growing.
#[derive(Default)]
struct Fields {
    done: Vec<Text>,
    current: Option<Text>,
}

impl Fields {
    fn push(&mut self, text: &Text, splits: bool) {
        if !splits {
            return self.current.get_or_insert_default().push(text);
        }
        for (place, piece) in text.split(char::is_whitespace).enumerate() {
            if place > 0 {
                self.end();
            }
            if !piece.is_empty() {
                self.push(&text.part(piece), false);
            }
        }
    }

    fn end(&mut self) {
        self.done.extend(self.current.take());
    }
}

impl<'a, 'b> Expansion<'a, 'b> {
    pub fn new(servers: &'a Servers, variables: &'a mut Variables) -> Self {
        Self {
            servers,
            variables,
            defaults: BTreeSet::new(),
            commands: Vec::new(),
            bytes: 0,
        }
    }

    pub fn words(&mut self, words: &'b [Word]) -> Result<Vec<Text>, String> {
        let mut fields = Fields::default();
        for word in words {
            match word.first() {
                Some(Part::Text(start, false)) if assignment(start).is_some() => {
                    fields.push(&self.text(word)?, false)
                }
                _ => self.word(word, true, &mut fields)?,
            }
            fields.end();
        }
        Ok(fields.done)
    }

    /// As one word, whatever spaces it has.
    pub fn text(&mut self, word: &'b Word) -> Result<Text, String> {
        let mut fields = Fields::default();
        self.word(word, false, &mut fields)?;
        fields.end();
        Ok(Text::joined(&fields.done, " "))
    }

    fn word(&mut self, word: &'b Word, splits: bool, fields: &mut Fields) -> Result<(), String> {
        for part in word {
            match part {
                Part::Text(text, is_quoted) => fields.push(text, splits && !is_quoted),
                Part::Quoted(inside) if inside.is_empty() => fields.push(&Text::default(), false),
                Part::Quoted(inside) => self.word(inside, false, fields)?,
                Part::Parameter(parameter) => self.parameter(parameter, splits, fields)?,
                Part::Command(script) => {
                    let output = self.output(script)?;
                    fields.push(&output.part(output.trim_end()), splits);
                }
                Part::Arithmetic(word) => fields.push(&self.arithmetic(word)?, false),
            }
        }
        Ok(())
    }

    /// Nothing if the script does not set it.
    fn values(&mut self, name: &str, index: Option<&str>) -> Option<Vec<Text>> {
        let (name, index) = match name.parse::<usize>() {
            Ok(number) => (ARGUMENTS, number.checked_sub(1)?.to_string()),
            Err(_) if name == "*" || name == "@" => (ARGUMENTS, name.to_owned()),
            Err(_) => (name, index.unwrap_or("0").to_owned()),
        };
        let Some(variable) = self.variables.get(name) else {
            return match name {
                "PWD" => Some(vec![".".into()]),
                "HOME" => Some(vec![std::env::home_dir()?.display().to_string().into()]),
                _ => None,
            };
        };
        self.defaults.extend(variable.defaults.iter().cloned());
        Some(match (&*index, index.parse::<usize>()) {
            ("@", _) => variable.values.clone(),
            ("*", _) => vec![Text::joined(&variable.values, " ")],
            (_, Ok(at)) => match (variable.values.get(at), variable.values.last()) {
                // What is open may be any number of words.
                (None, Some(last)) if open::is_open(last) => vec![open::optional(name).into()],
                (value, _) => Vec::from_iter(value.cloned()),
            },
            _ => vec![open::variable(name).into()],
        })
    }

    fn parameter(
        &mut self,
        parameter: &'b Parameter,
        splits: bool,
        fields: &mut Fields,
    ) -> Result<(), String> {
        let Parameter {
            name,
            index,
            operator,
            word,
        } = parameter;
        let set = self.values(name, index.as_deref());
        let is_empty = |values: &[Text]| {
            if operator.starts_with(':') {
                values.iter().all(|value| value.is_empty())
            } else {
                values.is_empty()
            }
        };
        let is_optional = |values: &[Text]| {
            !is_empty(values)
                && values
                    .iter()
                    .all(|v| open::is_open(v) && open::without_optional(v).is_empty())
        };
        let is_from_outside = set.as_deref().is_none_or(is_optional);
        let values = match (operator.trim_start_matches(':'), set) {
            // An operator that cuts or replaces, which is not read.
            ("", _) if !word.is_empty() => vec![open::variable(name).into()],
            ("-" | "=", _) if is_from_outside && is_blank(word) => {
                vec![open::optional(name).into()]
            }
            (sign @ ("-" | "="), set)
                if is_from_outside || set.as_deref().is_some_and(is_empty) =>
            {
                self.defaults.extend(is_from_outside.then(|| name.clone()));
                if sign == "-" {
                    return self.word(word, splits, fields);
                }
                let values = vec![self.text(word)?];
                let variable = self.variables.entry(name.clone()).or_default();
                (variable.values, variable.defaults) = (values.clone(), self.defaults.clone());
                values
            }
            ("+", _) if is_from_outside && !self.is_harmless(word)? => {
                vec![open::optional(name).into()]
            }
            ("+", Some(values)) if is_empty(&values) => Vec::new(),
            ("+", _) => return self.word(word, splits, fields),
            (_, Some(values)) => values,
            (_, None) if name == "@" || name == "*" => vec![open::optional(ARGUMENTS).into()],
            (_, None) => vec![open::variable(name).into()],
        };
        self.bytes += values.iter().map(|value| value.len() + 1).sum::<usize>();
        LAUNCH_VARIABLE_BYTES.check(self.bytes)?;
        if values.is_empty() && name != "@" && index.as_deref() != Some("@") {
            fields.push(&Text::default(), splits);
        }
        for (place, value) in values.iter().enumerate() {
            if place > 0 {
                fields.end();
            }
            fields.push(value, splits);
        }
        Ok(())
    }

    /// Whether it is all the same if `${KEY:+--api-key $KEY}` or the like is there.
    fn is_harmless(&mut self, word: &'b Word) -> Result<bool, String> {
        // Only plain variables, or each level of nesting would be expanded twice.
        fn is_flat(part: &Part) -> bool {
            match part {
                Part::Quoted(inside) => inside.iter().all(is_flat),
                Part::Parameter(parameter) => parameter.word.is_empty(),
                other => matches!(other, Part::Text(..)),
            }
        }
        if !word.iter().all(is_flat) {
            return Ok(false);
        }
        let words: Vec<String> = self
            .text(word)?
            .split_whitespace()
            .map(Into::into)
            .collect();
        Ok((self.servers.are_harmless)(&words))
    }

    /// Known only for a command that prints what the script gives it.
    fn output(&mut self, script: &'b Script) -> Result<Text, String> {
        let Some(Node::Simple(simple)) = script.first() else {
            self.commands.push(script);
            return Ok(open::command("...").into());
        };
        let name = match simple.words.first().map(Vec::as_slice) {
            Some([Part::Text(name, _)]) => name.as_str(),
            _ => "...",
        };
        let rest = simple.words.get(1..).unwrap_or_default();
        let is_an_option = |word: &Word| ["-n", "-e"].map(literal).contains(word);
        let has_an_option = rest.first().is_some_and(is_an_option);
        match (name, rest, &simple.input) {
            _ if script.len() == 1 && is_a_tool_hook(&simple.words) => Ok(Text::default()),
            ("pwd", [], _) if script.len() == 1 => Ok(".".into()),
            ("cat", [], Some(input)) if script.len() == 1 => self.text(input),
            ("echo", ..) if script.len() == 1 && !has_an_option => {
                Ok(Text::joined(&self.words(rest)?, " "))
            }
            _ => {
                self.commands.push(script);
                let more = if rest.is_empty() { "" } else { "..." };
                Ok(open::command(&format!("{name}{more}")).into())
            }
        }
    }

    fn arithmetic(&mut self, word: &'b Word) -> Result<Text, String> {
        let text = self.text(word)?;
        let mut unknown = open::first(&text).map(str::to_owned);
        let result = arithmetic::evaluate(&text, |name| {
            let value = self.values(name, None).map(|values| values.concat());
            let number = value.and_then(|value| value.trim().parse().ok());
            unknown = unknown
                .take()
                .or(number.is_none().then(|| open::variable(name)));
            number
        });
        let known = result.map(|number| number.to_string());
        Ok(known
            .or(unknown)
            .unwrap_or_else(|| open::command("..."))
            .into())
    }
}

fn is_a_tool_hook(words: &[Word]) -> bool {
    fn end(word: &Word) -> &str {
        match word.last() {
            Some(Part::Text(text, _)) => text,
            Some(Part::Quoted(inside)) => end(inside),
            _ => "",
        }
    }
    let command: String = words.iter().flat_map(|word| [end(word), " "]).collect();
    let command = command.trim_start_matches(|c| c != ' ');
    let program = words.first().map_or("", |word| program_of(end(word)));
    let commands = [command.to_owned(), format!("{program}{command}")];
    TOOL_HOOKS
        .iter()
        .any(|hook| commands.iter().any(|command| command.starts_with(hook)))
}

/// An empty default, as in `${EXTRA:-""}`, leaves the whole value open.
fn is_blank(word: &Word) -> bool {
    word.iter().all(|part| match part {
        Part::Text(text, _) => text.trim().is_empty(),
        Part::Quoted(inside) => inside.is_empty(),
        _ => false,
    })
}
