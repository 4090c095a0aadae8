//! The comparisons of `test`, `[[ ]]` and `case`.

use std::borrow::Borrow;

use regex::RegexBuilder;

use super::expand::Expansion;
use super::pattern::Pattern;
use super::status::Status;
use super::syntax::Word;
use crate::deploy::open::{self, Kind};
use crate::deploy::text::Text;

const FILE_TESTS: [&str; 6] = ["-e", "-f", "-r", "-s", "-d", "-x"];
/// The ends of the names of files that a script takes its variables from.
const SETTINGS: [&str; 6] = ["env", ".local", ".sh", ".conf", ".cfg", "rc"];
const REGEX_BYTES: usize = 1 << 16;

impl Expansion<'_, '_> {
    /// One comparison between `[[` and `]]`.
    pub fn comparison(&mut self, words: &[Word]) -> Result<Status, String> {
        let mut texts = Vec::new();
        for word in words {
            let takes_a_pattern =
                texts.len() == 2 && ["=", "==", "!=", "=~"].contains(&Text::as_str(&texts[1]));
            texts.push(if takes_a_pattern {
                self.pattern(word)?.into()
            } else {
                self.text(word)?
            });
        }
        match &texts[..] {
            [text, sign, pattern] if sign == "=~" => self.search(text, pattern),
            [text, sign, pattern] if sign == "!=" => Ok(self.matches(text, pattern)?.negated()),
            [text, sign, pattern] if sign.starts_with('=') => self.matches(text, pattern),
            [a, sign, b] if sign.starts_with('-') && sign != "-nt" && sign != "-ot" => {
                let [a, b] = [a, b].map(|side| match open::if_absent(side).trim() {
                    "" if self.shell.by_defaults => "0".into(),
                    _ => self.sum(side),
                });
                self.test(&[a, sign.clone(), b])
            }
            texts => self.test(texts),
        }
    }

    /// The arguments of `test`, or what is between its brackets.
    pub fn test(&mut self, words: &[Text]) -> Result<Status, String> {
        for (operator, decisive) in [("-o", true), ("-a", false)] {
            if words.len() > 3 && words[1..].iter().any(|word| word == operator) {
                let parts = words
                    .split(|word| word == operator)
                    .map(|part| self.test(part));
                let parts = Vec::from_iter(
                    parts
                        .collect::<Result<Vec<_>, _>>()?
                        .iter()
                        .map(Status::decided),
                );
                return Ok(match parts.contains(&Some(decisive)) {
                    false if parts.contains(&None) => Status::Open(false),
                    is_decided => self.decided(is_decided == decisive, words),
                });
            }
        }
        let texts = Vec::from_iter(words.iter().map(Text::as_str));
        let negations = texts.iter().take_while(|word| **word == "!").count();
        let status = match texts[negations..] {
            [] => self.decided(false, words),
            [text] | ["-n", text] => self.matches(text, "")?.negated(),
            ["-z", text] => self.matches(text, "")?,
            ["-v", name] if self.shell.by_defaults => {
                self.absent.insert(name.to_owned());
                let values = self.values(name, None).unwrap_or_default();
                let is_set = |value: &Text| value.is_empty() || !open::if_absent(value).is_empty();
                self.decided(values.iter().any(is_set), words)
            }
            [test, path] if FILE_TESTS.contains(&test) && self.shell.by_defaults => {
                self.exists(test, path)
            }
            [a, "=" | "==", b] => self.equals(a, b)?,
            [a, "!=", b] => self.equals(a, b)?.negated(),
            [a, sign, b] => {
                ordered(a, sign, b).map_or(Status::Open(false), |held| self.decided(held, words))
            }
            _ => Status::Open(false),
        };
        Ok(if negations % 2 == 0 {
            status
        } else {
            status.negated()
        })
    }

    /// A condition that holds or fails as far as the script's own values go.
    pub fn decided(&self, held: bool, words: &[impl Borrow<str>]) -> Status {
        let marks = words.iter().flat_map(|word| open::marks(word.borrow()));
        let mut names = self.defaults.clone();
        names.extend(
            marks
                .filter(|mark| !mark.is_the_folder())
                .map(|mark| mark.name.to_owned()),
        );
        if self.shell.by_defaults {
            names.extend(self.absent.iter().cloned());
        }
        match names.is_empty() {
            true => Status::Known(held),
            false if self.shell.by_defaults => Status::ByDefault(held, names),
            false => Status::Open(held),
        }
    }

    fn equals(&mut self, a: &str, b: &str) -> Result<Status, String> {
        let (text, other) = if open::is_open(b) { (b, a) } else { (a, b) };
        let escaped = if open::is_open(other) {
            other.to_owned()
        } else {
            regex::escape(other)
        };
        self.matches(text, &escaped)
    }

    pub fn matches(&mut self, text: &str, pattern: &str) -> Result<Status, String> {
        self.shell.spend(text.len() * pattern.len() / 16)?;
        let both = [text, pattern];
        if pattern == "*" {
            return Ok(Status::Known(true));
        } else if !self.shell.by_defaults {
            // A variable that the script does not set is most likely not set.
            let likely = if open::is_open(text) { "" } else { text };
            let held = Pattern::new(pattern).map(|pattern| pattern.matches(likely));
            return Ok(held.map_or(Status::Open(false), |held| self.decided(held, &both)));
        }
        let [text, pattern] = both.map(open::if_absent);
        let Some(pattern) = Pattern::new(&pattern) else {
            let is_the_same = text == pattern || regex::escape(&text) == pattern;
            return Ok(if is_the_same {
                Status::Known(true)
            } else {
                Status::Open(false)
            });
        };
        if !open::is_open(&text) {
            return Ok(self.decided(pattern.matches(&text), &both));
        }
        let (Some(value), whole) = (pattern.literal(), open::whole(&text)) else {
            return Ok(Status::Open(false));
        };
        let facts = &self.way.facts;
        Ok(match whole {
            Some(mark) if mark.kind != Kind::Variable || self.shell.derived.contains(mark.name) => {
                Status::Open(false)
            }
            Some(mark) if facts.rule_out(mark.name, &value) => Status::Known(false),
            Some(mark) if value.is_empty() && self.shell.inputs.include(mark.name) => {
                Status::Known(false)
            }
            Some(mark) => Status::Compared {
                name: mark.name.to_owned(),
                value,
                is_equal: true,
            },
            // As in `[ "x$NAME" = x ]`.
            None if open::known_parts(&text).all(|part| value.contains(part)) => {
                Status::Open(false)
            }
            None => Status::Known(false),
        })
    }

    fn search(&mut self, text: &str, expression: &str) -> Result<Status, String> {
        self.shell
            .spend(REGEX_BYTES / 16 + text.len() * expression.len() / 16)?;
        let both = [text, expression];
        let [text, expression] = both.map(open::if_absent);
        let regex = RegexBuilder::new(&expression)
            .size_limit(REGEX_BYTES)
            .build()
            .ok();
        let Some(regex) = regex.filter(|_| !open::is_open(&text) && !open::is_open(&expression))
        else {
            self.way.forget("BASH_REMATCH");
            return Ok(Status::Open(false));
        };
        let found = regex.captures(&text);
        let groups = found.iter().flat_map(|found| found.iter());
        let groups = groups.map(|group| group.map_or("", |group| group.as_str()).into());
        self.way
            .scope
            .set("BASH_REMATCH", groups.collect(), &self.defaults);
        Ok(self.decided(found.is_some(), &both))
    }

    /// A file that the repository lacks may be on the server, as models are. Only a file of settings
    /// is taken to be absent, like the variables that it would set.
    fn exists(&mut self, test: &str, path: &str) -> Status {
        let usual = open::if_absent(path);
        let place = &self.way.scope.place;
        let name = open::spelled(&usual);
        let is_for_settings =
            SETTINGS.iter().any(|end| name.ends_with(end)) || name.contains(".env");
        match place.has(&usual) {
            _ if usual.is_empty() => self.decided(false, &[path]),
            Some(true) if test == "-e" || test == "-r" => Status::Known(true),
            Some(true) if test == "-f" && place.read(&usual).is_some() => Status::Known(true),
            Some(false)
                if is_for_settings
                    && test != "-d"
                    && !self.shell.inputs.required.contains(&name) =>
            {
                Status::ByDefault(false, [name].into())
            }
            _ => Status::Open(false),
        }
    }
}

fn ordered(a: &str, sign: &str, b: &str) -> Option<bool> {
    let order = a.trim().parse::<i64>().ok()?.cmp(&b.trim().parse().ok()?);
    Some(match sign {
        "-eq" => order.is_eq(),
        "-ne" => order.is_ne(),
        "-gt" => order.is_gt(),
        "-ge" => order.is_ge(),
        "-lt" => order.is_lt(),
        "-le" => order.is_le(),
        _ => return None,
    })
}
