//! Words to the text that a shell would pass on. No variable is known that the script does not set.

use super::arithmetic;
use super::scope::item;
use super::status::{Names, Status};
use super::syntax::{Part, Word};
use super::way::{Shell, Way};
use crate::deploy::open::{self, Kind};
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_in_a_name};

pub struct Expansion<'a, 'b> {
    pub shell: &'a mut Shell<'b>,
    pub way: &'a mut Way,
    /// As for a variable.
    pub defaults: Names,
    /// The variables that were empty or not set.
    pub absent: Names,
    /// That of the last command whose output was taken.
    pub status: Option<Status>,
    pub bytes: usize,
}

/// Words, the last of which may still be growing.
#[derive(Default)]
pub struct Fields {
    done: Vec<Text>,
    current: Option<Text>,
}

impl Fields {
    pub fn push(&mut self, text: &Text) {
        self.current.get_or_insert_default().push(text);
    }

    pub fn end(&mut self) {
        self.done.extend(self.current.take());
    }
}

impl<'a, 'b> Expansion<'a, 'b> {
    pub fn new(shell: &'a mut Shell<'b>, way: &'a mut Way) -> Self {
        Self {
            shell,
            way,
            defaults: Names::new(),
            absent: Names::new(),
            status: None,
            bytes: 0,
        }
    }

    pub fn words(&mut self, words: &[Word]) -> Result<Vec<Text>, String> {
        let mut fields = Fields::default();
        for word in words {
            if is_an_assignment(word) {
                fields.push(&self.text(word)?);
            } else {
                for part in word {
                    let is_written_out =
                        matches!(part, Part::Text(text, _) if !open::is_open(text));
                    self.part(part, !is_written_out, &mut fields)?;
                }
            }
            fields.end();
        }
        Ok(fields.done)
    }

    /// As one word, whatever spaces it has.
    pub fn text(&mut self, word: &[Part]) -> Result<Text, String> {
        let mut fields = Fields::default();
        self.word(word, false, &mut fields)?;
        fields.end();
        Ok(Text::joined(&fields.done, " "))
    }

    /// As one word, with a backslash before each special character that is quoted.
    pub fn pattern(&mut self, word: &Word) -> Result<String, String> {
        let piece = |part: &Part| {
            let text = self.text(std::slice::from_ref(part))?;
            Ok(match part {
                Part::Text(_, true) | Part::Quoted(_) => regex::escape(&text),
                _ => text.to_string(),
            })
        };
        word.iter().map(piece).collect()
    }

    pub fn word(&mut self, word: &[Part], splits: bool, fields: &mut Fields) -> Result<(), String> {
        word.iter()
            .try_for_each(|part| self.part(part, splits, fields))
    }

    fn part(&mut self, part: &Part, splits: bool, fields: &mut Fields) -> Result<(), String> {
        match part {
            Part::Text(text, is_quoted) => {
                self.shell.spend(text.len())?;
                self.push(text, splits && !is_quoted, fields);
            }
            Part::Quoted(inside) if inside.is_empty() => fields.push(&Text::default()),
            Part::Quoted(inside) => self.word(inside, false, fields)?,
            Part::Parameter(parameter) => {
                self.shell.level += 1;
                self.parameter(parameter, splits, fields)?;
                self.shell.level -= 1;
            }
            Part::Command(script) => {
                let output = self.shell.output_of(self.way, script)?;
                self.status = Some(self.way.status.clone());
                self.push(&output.part(output.trim_end_matches('\n')), splits, fields);
            }
            Part::Process(script) => {
                let output = self.shell.output_of(self.way, script)?;
                let file = open::first(&output).map_or(open::command("..."), str::to_owned);
                self.way.scope.place.write(&file, Some(&output));
                fields.push(&file.into());
            }
            Part::Arithmetic(word) => {
                self.shell.level += 1;
                let text = self.text(word)?;
                self.shell.level -= 1;
                fields.push(&self.sum(&text));
            }
        }
        Ok(())
    }

    pub fn push(&mut self, text: &Text, splits: bool, fields: &mut Fields) {
        if !splits {
            return fields.push(text);
        }
        // The mark of the script's arguments stays, since a function may ask for them by number.
        let text = open::replaced(text, |kind, name| {
            let is_absent = self.shell.by_defaults && kind == Kind::Optional && name != "@";
            is_absent.then(|| {
                self.defaults.insert(name.to_owned());
                String::new()
            })
        });
        let separators = self.way.separators();
        for (place, piece) in text.split(|c| separators.contains(c)).enumerate() {
            if place > 0 {
                fields.end();
            }
            if !piece.is_empty() {
                fields.push(&text.part(piece));
            }
        }
    }

    /// The value of an arithmetic expression, whose assignments it makes.
    pub fn sum(&mut self, text: &str) -> Text {
        if let Some((name, sum)) = arithmetic::assignment(text) {
            let result = self.result(&sum);
            let before = text
                .trim_end()
                .ends_with(['+', '-'])
                .then(|| self.result(name));
            self.way
                .scope
                .set(name, vec![result.clone()], &self.defaults);
            return before.unwrap_or(result);
        }
        self.result(text)
    }

    fn result(&mut self, text: &str) -> Text {
        if arithmetic::assigns(text) && !open::is_open(text) {
            let names = text.split(|c| !is_in_a_name(c));
            let names = names.filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
            names.for_each(|name| self.way.forget(name));
        }
        let mut unknown = text.to_owned();
        let result = arithmetic::evaluate(text, |name| {
            let values = self.values(name, None);
            let value = values.map_or(open::variable(name), |values| values.concat());
            unknown.push_str(&value);
            value.trim().parse().ok().or(value.is_empty().then_some(0))
        });
        result.map_or_else(
            || self.shell.made_from(&unknown),
            |number| number.to_string().into(),
        )
    }
}

impl Shell<'_> {
    /// A value that is made from `text`, and is open for the same cause.
    pub fn made_from(&mut self, text: &str) -> Text {
        let made = match open::marks(text).find(|mark| !mark.is_the_folder()) {
            Some(mark) if mark.kind == Kind::Command => open::command(mark.name),
            Some(mark) => {
                self.derived.insert(mark.name.to_owned());
                open::variable(mark.name)
            }
            None => open::command("..."),
        };
        self.lose(&made, text);
        made.into()
    }
}

impl Way {
    /// The characters at which a value that is not quoted falls into words.
    pub fn separators(&self) -> &str {
        let given = self.scope.value("IFS").filter(|text| !open::is_open(text));
        given.map_or(" \t\n", Text::as_str)
    }
}

pub fn is_an_assignment(word: &Word) -> bool {
    let literal = |part: &Part| match part {
        Part::Text(text, false) => text.to_string(),
        _ => "\"".to_owned(),
    };
    match word.first() {
        Some(Part::Text(start, false)) if start.contains('[') && assignment(start).is_none() => {
            item(&String::from_iter(word.iter().map(literal))).is_some()
        }
        Some(Part::Text(start, false)) => assignment(start).is_some(),
        _ => false,
    }
}
