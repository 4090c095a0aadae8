//! One word of a shell script: its quotes, variables and substitutions, before any is expanded.

use super::parser::Parser;
use super::tree::{Parameter, Part, Word};
use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;

impl Parser {
    /// Adds the character that was read last.
    fn push(&self, word: &mut Word, is_quoted: bool) {
        match word.last_mut() {
            Some(Part::Text(text, same)) if *same == is_quoted => self.copy_last(text),
            _ => {
                word.push(Part::Text(Text::default(), is_quoted));
                self.push(word, is_quoted);
            }
        }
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
                Some('\\') => {
                    self.next_if(|_| true);
                    self.push(&mut word, true);
                }
                Some('\'') => {
                    word.push(Part::Text(self.text_while(|c| c != '\''), true));
                    self.close('\'')?;
                }
                Some('$') if self.eat("'") => word.push(self.with_escapes()?),
                Some('$') if self.is_at("\"") => {}
                Some(other) => self.part(&mut word, other, false)?,
            }
        }
    }

    fn with_escapes(&mut self) -> Result<Part, String> {
        let mut text = Text::default();
        while let Some(character) = self.next_if(|c| c != '\'') {
            match character {
                '\\' if self.eat("n") => text.push_str("\n"),
                '\\' if self.eat("t") => text.push_str("\t"),
                _ => {
                    self.next_if(|c| character == '\\' && "\\'\"".contains(c));
                    self.copy_last(&mut text);
                }
            }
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
                    _ => self.push(&mut word, true),
                },
                '"' if closing.is_none() => self.push(&mut word, true),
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
                let text = self.text_while(|c| c != '`');
                self.close('`')?;
                word.push(Part::Command(self.inner(&text).whole()?));
            }
            '$' if self.peek().is_some_and(starts_a_name) => {
                word.push(self.nested(|parser| parser.expansion(is_quoted))?);
            }
            _ => self.push(word, is_quoted),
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
            name: self
                .next_if(is_one_character)
                .map(String::from)
                .unwrap_or_else(|| self.name()),
            ..Parameter::default()
        };
        if has_braces {
            if self.eat("[") {
                parameter.index = Some(self.take_while(|c| c != ']'));
                self.close(']')?;
            }
            let mut operators = ":- := :+ :? - = + ?".split(' ');
            parameter.operator = operators.find(|o| self.eat(o)).unwrap_or_default();
            parameter.word = if is_quoted {
                self.quoted(Some('}'))?
            } else {
                self.unquoted(|c| c == '}')?
            };
            self.close('}')?;
        }
        Ok(Part::Parameter(parameter))
    }

    /// What follows `((`.
    pub(super) fn arithmetic(&mut self) -> Result<Word, String> {
        let mut text = String::new();
        let mut open = 0;
        while let Some(character) = self.next_if(|c| c != ')' || open > 0) {
            open += i32::from(character == '(') - i32::from(character == ')');
            text.push(character);
        }
        self.close(')')?;
        self.close(')')?;
        self.inner(&text.into()).quoted(None)
    }

    /// Cuts the document out of the lines after this one.
    pub(super) fn here_document(&mut self, delimiter: &Word) -> Result<Word, String> {
        fn plain(word: &Word) -> String {
            let text = |part: &Part| match part {
                Part::Text(text, _) => text.to_string(),
                Part::Quoted(inside) => plain(inside),
                _ => String::new(),
            };
            word.iter().map(text).collect()
        }
        let resume = self.at;
        let last = plain(delimiter);
        while self.take_while(|c| c != '\n').trim_end().ends_with('\\') && self.eat("\n") {}
        let start = self.at;
        let mut body = Text::default();
        while self.eat("\n") {
            match self.text_while(|c| c != '\n') {
                line if line.trim() == last => break,
                line => {
                    body.push(&line);
                    body.push_str("\n");
                }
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
