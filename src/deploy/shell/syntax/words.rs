//! One word of a shell script: its quotes, variables and substitutions, before any is expanded.

use std::cell::Cell;

use super::parser::Parser;
use super::tree::{Form, Node, Parameter, Part, Word, literal};
use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;

/// The longer of two that begin alike comes first.
const OPERATORS: &str = ":- := :+ :? - = + ? ## # %% % // /# /% / ^^ ^ ,, , : @";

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

    /// A word between `[[` and `]]`, where a regular expression has brackets and bars.
    pub(super) fn pattern(&mut self) -> Result<Word, String> {
        let open = Cell::new(0);
        self.unquoted(|c| {
            let ends = open.get() == 0 && (c.is_whitespace() || ";&)".contains(c));
            open.set(open.get() + i32::from(c == '(') - i32::from(c == ')'));
            ends
        })
    }

    pub(super) fn unquoted(&mut self, ends: impl Fn(char) -> bool) -> Result<Word, String> {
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
    pub(super) fn quoted(&mut self, closing: Option<char>) -> Result<Word, String> {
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
        let starts_a_name = |c: char| is_in_a_name(c) || "{(@*#?!$-".contains(c);
        match first {
            '"' => {
                word.push(Part::Quoted(self.quoted(Some('"'))?));
                self.close('"')?;
            }
            '`' => {
                let mut text = Text::default();
                while let Some(character) = self.next_if(|c| c != '`') {
                    self.next_if(|c| character == '\\' && "\\`$".contains(c));
                    self.copy_last(&mut text);
                }
                self.close('`')?;
                let script = self.nested(|parser| parser.inner(&text).whole())?;
                word.push(Part::Command(script));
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
            return self.substitution();
        }
        let has_braces = self.eat("{");
        let is_before_a_name = |(_, c): &(usize, char)| is_in_a_name(*c) || *c == '@';
        let has_a_form = has_braces && self.text.get(self.at + 1).is_some_and(is_before_a_name);
        let form = match self.next_if(|c| has_a_form && "#!".contains(c)) {
            Some('#') => Form::Length,
            Some(_) => Form::Indirect,
            None => Form::Value,
        };
        let is_one_character =
            |c: char| "@*#?!$-".contains(c) || (c.is_ascii_digit() && !has_braces);
        let name = self.next_if(is_one_character).map(String::from);
        let mut parameter = Parameter {
            form,
            name: name.unwrap_or_else(|| self.name()),
            ..Parameter::default()
        };
        if has_braces {
            self.operation(&mut parameter, is_quoted)?;
        }
        Ok(Part::Parameter(parameter))
    }

    /// What follows `$(`.
    fn substitution(&mut self) -> Result<Part, String> {
        let mut script = self.bracketed()?;
        // `$(< FILE)` is short for `$(cat FILE)`.
        if let [Node::Simple(simple)] = &mut script[..]
            && simple.words.is_empty()
        {
            simple.words.push(literal("cat"));
        }
        Ok(Part::Command(script))
    }

    /// What follows the name in `${...}`.
    fn operation(&mut self, parameter: &mut Parameter, is_quoted: bool) -> Result<(), String> {
        if self.eat("[") {
            parameter.index = Some(self.unquoted(|c| c == ']')?);
            self.close(']')?;
        }
        let operator = OPERATORS.split(' ').find(|operator| self.eat(operator));
        parameter.operator = operator.unwrap_or_default();
        let replaces = parameter.operator.starts_with('/');
        parameter.word = if is_quoted && parameter.operator.ends_with(['-', '=', '+', '?']) {
            self.quoted(Some('}'))?
        } else {
            self.unquoted(|c| c == '}' || (replaces && c == '/'))?
        };
        if self.eat("/") {
            parameter.replacement = self.unquoted(|c| c == '}')?;
        }
        self.close('}')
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
}
