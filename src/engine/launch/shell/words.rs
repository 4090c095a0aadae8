//! One word of a shell script: its quotes, variables and substitutions, before any is expanded.

use super::syntax::{Parser, Script};

pub type Word = Vec<Part>;

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    /// With whether it is quoted.
    Text(String, bool),
    Quoted(Word),
    Parameter(Parameter),
    Command(Script),
    Arithmetic(Word),
}

/// `$NAME`, or `${NAME[index]operator word}`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub index: Option<String>,
    /// Empty where there is none. With one that is not read, the word holds all that follows.
    pub operator: &'static str,
    pub word: Word,
}

pub fn literal(text: &str) -> Word {
    vec![Part::Text(text.to_owned(), false)]
}

/// The name, whether it appends, and the value.
pub fn assignment(word: &str) -> Option<(&str, bool, &str)> {
    let (left, value) = word.split_once('=')?;
    let name = left.strip_suffix('+').unwrap_or(left);
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_a_name);
    is_name.then_some((name, name != left, value))
}

pub fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn push(word: &mut Word, character: char, is_quoted: bool) {
    match word.last_mut() {
        Some(Part::Text(text, same)) if *same == is_quoted => text.push(character),
        _ => word.push(Part::Text(character.into(), is_quoted)),
    }
}

impl Parser {
    pub(super) fn peek(&self) -> Option<char> {
        self.text.get(self.at).copied()
    }

    fn next_if(&mut self, fits: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|c| fits(*c)).inspect(|_| self.at += 1)
    }

    pub(super) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.next_if(&fits)).collect()
    }

    pub(super) fn name(&mut self) -> String {
        self.take_while(is_in_a_name)
    }

    pub(super) fn is_at(&self, ascii: &str) -> bool {
        ascii
            .chars()
            .eq(self.text[self.at..].iter().copied().take(ascii.len()))
    }

    pub(super) fn eat(&mut self, ascii: &str) -> bool {
        let is_there = self.is_at(ascii);
        self.at += if is_there { ascii.len() } else { 0 };
        is_there
    }

    pub(super) fn close(&mut self, closing: char) -> Result<(), String> {
        let closed = self.next_if(|c| c == closing).map(drop);
        closed.ok_or_else(|| format!("a quote or bracket has no closing {closing}"))
    }

    /// Spaces, continued lines and a comment. A pasted line may have been folded with its
    /// backslashes still in it.
    pub(super) fn skip_spaces(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() && c != '\n');
            if self.is_at("#") {
                self.take_while(|c| c != '\n');
            }
            if !self.continuation() && !self.eat("\\ ") {
                return;
            }
        }
    }

    /// A pasted line often has spaces after its backslash.
    fn continuation(&mut self) -> bool {
        let start = self.at;
        if self.eat("\\") {
            self.take_while(|c| " \t\r".contains(c));
            if self.eat("\n") || self.peek().is_none() {
                return true;
            }
        }
        self.at = start;
        false
    }

    pub(super) fn word(&mut self) -> Result<Word, String> {
        self.unquoted(|c| c.is_whitespace() || ";&|()<>".contains(c))
    }

    fn unquoted(&mut self, ends: fn(char) -> bool) -> Result<Word, String> {
        let mut word = Word::new();
        loop {
            if self.continuation() {
                continue;
            }
            match self.next_if(|c| !ends(c)) {
                None => return Ok(word),
                Some('\\') if self.is_at(" -") => {}
                Some('\\') => push(&mut word, self.next_if(|_| true).unwrap_or('\\'), true),
                Some('\'') => {
                    word.push(Part::Text(self.take_while(|c| c != '\''), true));
                    self.close('\'')?;
                }
                Some('$') if self.eat("'") => word.push(self.with_escapes()?),
                Some('$') if self.is_at("\"") => {}
                Some(other) => self.part(&mut word, other, false)?,
            }
        }
    }

    fn with_escapes(&mut self) -> Result<Part, String> {
        let mut text = String::new();
        while let Some(character) = self.next_if(|c| c != '\'') {
            text.push(match character {
                '\\' if self.eat("n") => '\n',
                '\\' if self.eat("t") => '\t',
                '\\' => self.next_if(|c| "\\'\"".contains(c)).unwrap_or('\\'),
                other => other,
            });
        }
        self.close('\'').map(|()| Part::Text(text, true))
    }

    /// As between double quotes, up to `closing` or the end.
    fn quoted(&mut self, closing: Option<char>) -> Result<Word, String> {
        let mut word = Word::new();
        while let Some(character) = self.next_if(|c| Some(c) != closing) {
            let is_special =
                |c| "\\$`\n".contains(c) || closing.is_some_and(|end| c == end || c == '"');
            match character {
                '\\' => match self.next_if(is_special) {
                    Some('\n') => {}
                    escaped => push(&mut word, escaped.unwrap_or('\\'), true),
                },
                '"' if closing.is_none() => push(&mut word, '"', true),
                other => self.part(&mut word, other, true)?,
            }
        }
        Ok(word)
    }

    fn part(&mut self, word: &mut Word, first: char, is_quoted: bool) -> Result<(), String> {
        let starts_a_name = |c: char| is_in_a_name(c) || "{(@*#?!$".contains(c);
        match first {
            '"' => {
                word.push(Part::Quoted(self.quoted(Some('"'))?));
                self.close('"')?;
            }
            '`' => {
                let text = self.take_while(|c| c != '`');
                self.close('`')?;
                word.push(Part::Command(self.inner(&text).whole()?));
            }
            '$' if self.peek().is_some_and(starts_a_name) => {
                word.push(self.nested(|parser| parser.expansion(is_quoted))?);
            }
            other => push(word, other, is_quoted),
        }
        Ok(())
    }

    fn expansion(&mut self, is_quoted: bool) -> Result<Part, String> {
        if self.eat("((") {
            return self.arithmetic().map(Part::Arithmetic);
        }
        if self.eat("(") {
            return self.bracketed().map(Part::Command);
        }
        let has_braces = self.eat("{");
        let is_one_character =
            |c: char| "@*#?!$".contains(c) || (c.is_ascii_digit() && !has_braces);
        let mut parameter = Parameter {
            name: (self.next_if(is_one_character).map(String::from)).unwrap_or_else(|| self.name()),
            ..Parameter::default()
        };
        if has_braces {
            if self.eat("[") {
                parameter.index = Some(self.take_while(|c| c != ']'));
                self.close(']')?;
            }
            let mut operators = ":- := :+ :? - = + ?".split(' ');
            parameter.operator = operators.find(|o| self.eat(o)).unwrap_or_default();
            parameter.word = match is_quoted {
                true => self.quoted(Some('}'))?,
                false => self.unquoted(|c| c == '}')?,
            };
            self.close('}')?;
        }
        Ok(Part::Parameter(parameter))
    }

    /// What follows `((`.
    pub(super) fn arithmetic(&mut self) -> Result<Word, String> {
        let (mut text, mut open) = (String::new(), 0);
        while let Some(character) = self.next_if(|c| c != ')' || open > 0) {
            open += i32::from(character == '(') - i32::from(character == ')');
            text.push(character);
        }
        self.close(')')?;
        self.close(')')?;
        self.inner(&text).quoted(None)
    }

    /// Cuts the document out of the lines after this one.
    pub(super) fn here_document(&mut self, delimiter: &Word) -> Result<Word, String> {
        fn plain(word: &Word) -> String {
            let text = |part: &Part| match part {
                Part::Text(text, _) => text.clone(),
                Part::Quoted(inside) => plain(inside),
                _ => String::new(),
            };
            word.iter().map(text).collect()
        }
        let (resume, last) = (self.at, plain(delimiter));
        while self.take_while(|c| c != '\n').trim_end().ends_with('\\') && self.eat("\n") {}
        let (start, mut body) = (self.at, String::new());
        while self.eat("\n") {
            match self.take_while(|c| c != '\n') {
                line if line.trim() == last => break,
                line => body += &(line + "\n"),
            }
        }
        self.text.drain(start..self.at);
        self.at = resume;
        match delimiter[..] {
            [Part::Text(_, false)] => self.inner(&body).quoted(None),
            _ => Ok(vec![Part::Text(body, true)]),
        }
    }
}
