//! Compose's interpolation, and its files of variables.

use std::collections::{BTreeMap, BTreeSet};

use crate::deploy::container::Budget;
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;
use crate::support::limits::{DEFAULT_NESTING, LAUNCH_VARIABLE_BYTES};

pub type Values = BTreeMap<String, Text>;

pub struct Interpolation<'a> {
    values: &'a Values,
    /// Those of the file that is being read, which count where `values` has none.
    own: Values,
    budget: &'a Budget,
    /// The variables whose defaults were taken.
    pub defaults: BTreeSet<String>,
}

impl<'a> Interpolation<'a> {
    pub fn new(values: &'a Values, budget: &'a Budget) -> Self {
        Self {
            values,
            own: Values::new(),
            budget,
            defaults: BTreeSet::new(),
        }
    }

    fn value(&self, name: &str) -> Option<&Text> {
        self.values.get(name).or(self.own.get(name))
    }

    /// For a name alone, which passes on the value that Compose itself has.
    pub fn passed_on(&self, name: &str) -> Result<Text, String> {
        let value = self
            .value(name)
            .cloned()
            .unwrap_or_else(|| open::optional(name).into());
        self.budget.spend(value.len())?;
        Ok(value)
    }

    pub fn text(&mut self, text: &Text) -> Result<Text, String> {
        self.nested(text, 0)
    }

    fn nested(&mut self, text: &Text, depth: usize) -> Result<Text, String> {
        DEFAULT_NESTING.check(depth)?;
        self.budget.spend(text.len())?;
        let mut done = Text::default();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('$') {
            done.push(&text.part(before));
            let name = leading_name(after);
            let (value, length) = match after.chars().next() {
                Some('{') => {
                    let inside = in_braces(after).ok_or("a `${` is never closed")?;
                    (self.braced(&text.part(inside), depth)?, inside.len() + 2)
                }
                Some('$') => (text.part(&after[..1]), 1),
                _ if name.is_empty() => (text.part(&rest[before.len()..=before.len()]), 0),
                _ => (self.braced(&name.into(), depth)?, name.len()),
            };
            self.budget.spend(value.len())?;
            done.push(&value);
            LAUNCH_VARIABLE_BYTES.check(done.len())?;
            rest = &after[length..];
        }
        done.push(&text.part(rest));
        Ok(done)
    }

    /// A variable that no file sets may still be in the environment that Compose is run in.
    fn braced(&mut self, inside: &Text, depth: usize) -> Result<Text, String> {
        let name = leading_name(inside);
        let rest = &inside[name.len()..];
        let (minds_empty, rest) = rest
            .strip_prefix(':')
            .map_or((false, rest), |rest| (true, rest));
        let mut characters = rest.chars();
        let operator = characters.next();
        let word = inside.part(characters.as_str());
        let value = self.value(name).cloned();
        let is_optional =
            |value: &Text| open::is_open(value) && open::without_optional(value).is_empty();
        let is_from_outside = value.as_ref().is_none_or(is_optional);
        let is_empty = minds_empty && value.as_ref().is_some_and(|value| value.is_empty());
        if is_from_outside && matches!(operator, Some('-' | '+')) {
            self.defaults.insert(name.to_owned());
        }
        Ok(match operator {
            _ if name.is_empty() => return Err("a `${` has no name after it".to_owned()),
            Some('-') if is_from_outside && word.trim().is_empty() => open::optional(name).into(),
            Some('-') if is_from_outside || is_empty => self.nested(&word, depth + 1)?,
            Some('+') if is_from_outside => open::optional(name).into(),
            Some('+') if is_empty => Text::default(),
            Some('+') => self.nested(&word, depth + 1)?,
            Some('?') if is_empty => open::variable(name).into(),
            None | Some('-' | '?') => value.unwrap_or_else(|| open::variable(name).into()),
            Some(_) => {
                return Err(format!(
                    "Compose has no such operator as follows `${{{name}`"
                ));
            }
        })
    }

    /// The variables of `.env` or of an `env_file`. No error quotes it, since it holds secrets.
    pub fn file(&mut self, text: &Text) -> Result<Values, String> {
        self.budget.spend(text.len())?;
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let statement = line.strip_prefix("export ").unwrap_or(line);
            rest = match statement.split_once(['=', ':']) {
                _ if line.starts_with('#') => after,
                Some((name, value)) => {
                    let value = &rest[line.len() - value.trim_start().len()..];
                    let (value, after) = self.assigned(text, value)?;
                    self.own.insert(name.trim().to_owned(), value);
                    after
                }
                None => {
                    let name = statement.trim();
                    self.own.insert(name.to_owned(), self.passed_on(name)?);
                    after
                }
            }
            .trim_start();
        }
        Ok(std::mem::take(&mut self.own))
    }

    /// The value that `rest` begins with, and what follows it.
    fn assigned<'t>(&mut self, text: &Text, rest: &'t str) -> Result<(Text, &'t str), String> {
        let Some(quote) = rest.chars().next().filter(|first| "\"'".contains(*first)) else {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let value = line.split_once(" #").map_or(line, |(value, _)| value);
            return Ok((self.text(&text.part(value.trim_end()))?, after));
        };
        let (value, after) = unquoted(text, &rest[1..], quote).ok_or("a quote is never closed")?;
        Ok((
            if quote == '"' {
                self.text(&value)?
            } else {
                value
            },
            after,
        ))
    }
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c| !is_in_a_name(c)).unwrap_or(text.len());
    if text.starts_with(char::is_numeric) {
        ""
    } else {
        &text[..end]
    }
}

/// A default may hold braces of its own, as JSON does. If they do not pair up, the last one ends it.
fn in_braces(text: &str) -> Option<&str> {
    let mut depth = 0;
    let partner = text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    });
    Some(&text[1..partner.or_else(|| text.rfind('}'))?])
}

fn unquoted<'t>(text: &Text, mut rest: &'t str, quote: char) -> Option<(Text, &'t str)> {
    let mut value = Text::default();
    loop {
        let (plain, marked) = rest.split_at(rest.find([quote, '\\'])?);
        value.push(&text.part(plain));
        if let Some(after) = marked.strip_prefix(quote) {
            return Some((value, after));
        }
        let escaped = marked[1..].chars().next()?;
        let (escape, after) = marked.split_at(1 + escaped.len_utf8());
        match (quote, escaped) {
            ('"', '"' | '\\') | ('\'', '\'') => value.push(&text.part(&escape[1..])),
            ('"', 'n') => value.push_str("\n"),
            ('"', 'r') => value.push_str("\r"),
            ('"', 't') => value.push_str("\t"),
            ('"', '$') => value.push_str("$$"),
            _ => value.push(&text.part(escape)),
        }
        rest = after;
    }
}
