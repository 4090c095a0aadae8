//! One simple command: its words, arrays and redirections.

use super::parser::Parser;
use super::tree::{Output, Part, Redirections, Simple, Word, command};
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_in_a_name};

impl Parser {
    pub(super) fn simple(&mut self) -> Result<Simple, String> {
        let mut simple = Simple::default();
        self.skip_spaces();
        self.copy_next(&mut simple.start);
        self.cut = None;
        while let Some(next) = self.peek() {
            if self.eat("<(") || self.eat(">(") {
                simple.words.push(vec![Part::Process(self.bracketed()?)]);
            } else if self.redirection(&mut simple.redirections)? {
            } else if "\n;&|)".contains(next) {
                break;
            } else if next == '(' {
                return Err("a `(` stands among a command's words; put it in quotes".to_owned());
            } else {
                let word = self.word()?;
                match &word[..] {
                    [Part::Text(name, false)] if assignment(name).is_some() && self.eat("(") => {
                        simple.arrays.push((name.to_string(), self.items()?));
                    }
                    _ => simple.words.push(word),
                }
            }
            self.skip_spaces();
        }
        simple.cut = self.cut.take();
        Ok(simple)
    }

    fn items(&mut self) -> Result<Vec<Word>, String> {
        let mut items = Vec::new();
        loop {
            self.skip_lines();
            if self.peek().is_none_or(|c| ";&|()<>".contains(c)) {
                return self.close(')').map(|()| items);
            }
            items.push(self.word()?);
        }
    }

    fn redirection(&mut self, all: &mut Redirections) -> Result<bool, String> {
        let start = self.at;
        // As in `2>log` or `{name}>log`.
        let is_named = self.is_at("{");
        let descriptor = self.take_while(|c| {
            c.is_ascii_digit() || is_named && (is_in_a_name(c) || "{}".contains(c))
        });
        let mut operators = "<<< <<- << &>> &> >> >& >| <& <> > <".split(' ');
        let Some(operator) = operators.find(|operator| self.eat(operator)) else {
            self.at = start;
            return Ok(false);
        };
        self.skip_spaces();
        let is_a_process = self.eat("<(") || self.eat(">(");
        let mut word = if is_a_process {
            vec![Part::Command(self.bracketed()?)]
        } else {
            self.word()?
        };
        match operator {
            "<&" | "<>" => return Ok(true),
            "<<" | "<<-" => word = self.here_document(&word, operator == "<<-")?,
            "<" if !is_a_process => word = vec![Part::Command(vec![command("cat", word)])],
            "<" | "<<<" => {}
            _ => {
                all.outputs.push(Output {
                    file: (!is_a_process && operator != ">&").then_some(word),
                    appends: operator.ends_with(">>"),
                    is_standard: ["", "1"].contains(&&*descriptor),
                });
                return Ok(true);
            }
        }
        if ["<", "<<<"].contains(&operator) {
            word.push(Part::Text("\n".into(), true));
        }
        if ["", "0"].contains(&&*descriptor) {
            all.input = Some(word);
        }
        Ok(true)
    }

    /// Cuts the document out of the lines after this one.
    fn here_document(&mut self, delimiter: &Word, strips_tabs: bool) -> Result<Word, String> {
        let resume = self.at;
        let last = plain(delimiter);
        while self.take_while(|c| c != '\n').trim_end().ends_with('\\') && self.eat("\n") {}
        let rest_of_the_line = resume..self.at;
        let mut body = Text::default();
        self.eat("\n");
        while self.peek().is_some() {
            self.take_while(|c| strips_tabs && c == '\t');
            let line = self.text_while(|c| c != '\n');
            if line.trim() == last {
                break;
            }
            body.push(&line);
            if self.eat("\n") {
                self.copy_last(&mut body);
            }
        }
        self.read_again(rest_of_the_line)?;
        match delimiter[..] {
            [Part::Text(_, false)] => self.inner(&body).quoted(None),
            _ => Ok(vec![Part::Text(body, true)]),
        }
    }
}

fn plain(word: &Word) -> String {
    let text = |part: &Part| match part {
        Part::Text(text, _) => text.to_string(),
        Part::Quoted(inside) => plain(inside),
        _ => String::new(),
    };
    word.iter().map(text).collect()
}
