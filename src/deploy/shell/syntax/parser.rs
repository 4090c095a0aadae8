//! A place in the text of a script. `commands` reads commands from it, and `words` their words.

use std::ops::Range;

use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;

/// Brackets, quotes and blocks, one inside another.
const MOST_LEVELS: usize = 32;

pub struct Parser {
    source: Text,
    /// Each character that is left, with its place in `source`.
    pub(super) text: Vec<(usize, char)>,
    pub(super) at: usize,
    level: usize,
    /// How many characters were put back, to be read after a here-document.
    put_back: usize,
    /// As for a simple command.
    pub(super) cut: Option<Text>,
}

impl Parser {
    pub(super) fn new(text: &Text, level: usize) -> Self {
        Self {
            source: text.clone(),
            text: text.char_indices().collect(),
            at: 0,
            level,
            put_back: 0,
            cut: None,
        }
    }

    /// For text that was cut out of this one.
    pub(super) fn inner(&self, text: &Text) -> Self {
        Self::new(text, self.level)
    }

    pub(super) fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, String>,
    ) -> Result<T, String> {
        if self.level == MOST_LEVELS {
            return Err(format!(
                "it is over the limit of {MOST_LEVELS} levels of brackets and blocks"
            ));
        }
        self.level += 1;
        let inside = read(self);
        self.level -= 1;
        inside
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.text.get(self.at).map(|(_, character)| *character)
    }

    pub(super) fn next_if(&mut self, fits: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|c| fits(*c)).inspect(|_| self.at += 1)
    }

    pub(super) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.next_if(&fits)).collect()
    }

    /// As `take_while`, for what may become a word's value.
    pub(super) fn text_while(&mut self, fits: impl Fn(char) -> bool) -> Text {
        let start = self.at;
        while self.next_if(&fits).is_some() {}
        let mut text = Text::default();
        self.copy(start..self.at, &mut text);
        text
    }

    /// Adds the character that was read last.
    pub(super) fn copy_last(&self, text: &mut Text) {
        self.copy(self.at - 1..self.at, text);
    }

    pub(super) fn copy_next(&self, text: &mut Text) {
        self.copy(self.at..self.text.len().min(self.at + 1), text);
    }

    fn copy(&self, characters: Range<usize>, text: &mut Text) {
        for &(at, character) in &self.text[characters] {
            text.push_slice(&self.source, at..at + character.len_utf8());
        }
    }

    pub(super) fn name(&mut self) -> String {
        self.take_while(is_in_a_name)
    }

    pub(super) fn is_at(&self, ascii: &str) -> bool {
        ascii.chars().eq(self.text[self.at..]
            .iter()
            .map(|(_, c)| *c)
            .take(ascii.len()))
    }

    pub(super) fn eat(&mut self, ascii: &str) -> bool {
        let is_there = self.is_at(ascii);
        self.at += if is_there { ascii.len() } else { 0 };
        is_there
    }

    pub(super) fn is_at_keyword(&self, keyword: &str) -> bool {
        let after = self.text.get(self.at + keyword.len());
        self.is_at(keyword)
            && after.is_none_or(|(_, c)| c.is_whitespace() || ";&|()<>".contains(*c))
    }

    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    /// Goes on with these earlier characters, and then from here.
    pub(super) fn read_again(&mut self, characters: Range<usize>) -> Result<(), String> {
        self.put_back += characters.len();
        if self.put_back > MOST_LEVELS * self.text.len() {
            return Err("it is over the limit of here-documents on one line".to_owned());
        }
        self.at -= characters.len();
        self.text.copy_within(characters, self.at);
        Ok(())
    }

    pub(super) fn skip_lines(&mut self) {
        self.skip_spaces();
        while self.eat("\n") {
            self.skip_spaces();
        }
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
    pub(super) fn continuation(&mut self) -> bool {
        let start = self.at;
        if self.eat("\\") {
            let spaces = self.text_while(|c| " \t\r".contains(c));
            if !spaces.is_empty() && self.is_at("\n") {
                self.cut.get_or_insert(spaces);
            }
            if self.eat("\n") || self.peek().is_none() {
                return true;
            }
        }
        self.at = start;
        false
    }
}
