//! The commands and blocks of a shell script. `shlex` will not do, since it knows only quotes.

use std::rc::Rc;

use super::parser::Parser;
use super::tree::{Node, Part, Script, Simple, Word, literal};
use crate::deploy::text::Text;
use crate::deploy::word::assignment;

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub fn parse(text: &Text) -> Result<Script, String> {
    Parser::new(text, 0).whole()
}

impl Parser {
    pub(super) fn whole(mut self) -> Result<Script, String> {
        let script = self.script()?;
        match (self.closer(), self.peek()) {
            (Some(word), _) => Err(format!("a `{word}` has nothing to close")),
            (None, Some(mark)) => Err(format!("a `{mark}` has nothing to close")),
            (None, None) => Ok(script),
        }
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        let after = self.text.get(self.at + keyword.len());
        self.is_at(keyword)
            && after.is_none_or(|(_, c)| c.is_whitespace() || ";&|()<>".contains(*c))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    fn closer(&self) -> Option<&'static str> {
        CLOSERS.into_iter().find(|word| self.is_at_keyword(word))
    }

    fn skip_lines(&mut self) {
        self.skip_spaces();
        while self.eat("\n") {
            self.skip_spaces();
        }
    }

    /// Up to a word or a bracket that closes a block.
    pub(super) fn script(&mut self) -> Result<Script, String> {
        let mut script = Vec::new();
        loop {
            self.skip_lines();
            let ends_an_arm = self.is_at(";;") || self.is_at(";&");
            if self.peek().is_none_or(|c| c == ')') || ends_an_arm || self.closer().is_some() {
                return Ok(script);
            }
            if !self.eat(";") {
                let chain = self.nested(Self::chain)?;
                script.push(if self.eat("&") {
                    Node::Subshell(vec![chain])
                } else {
                    chain
                });
            }
        }
    }

    fn until(&mut self, closer: &str) -> Result<Script, String> {
        let script = self.script()?;
        if self.keyword(closer) {
            Ok(script)
        } else {
            Err(format!("a block lacks its `{closer}`"))
        }
    }

    fn chain(&mut self) -> Result<Node, String> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        while let Some(operator) = ["&&", "||"].into_iter().find(|operator| self.eat(operator)) {
            self.skip_lines();
            rest.push((operator == "&&", self.pipeline()?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Node::Chain(Box::new(first), rest)
        })
    }

    fn pipeline(&mut self) -> Result<Node, String> {
        let is_negated = self.keyword("!");
        let mut parts = vec![self.command()?];
        while !self.is_at("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            parts.push(self.command()?);
        }
        let node = match parts.len() {
            1 => parts.remove(0),
            _ => Node::Group(parts.into_iter().map(|p| Node::Subshell(vec![p])).collect()),
        };
        Ok(if is_negated {
            Node::Not(Box::new(node))
        } else {
            node
        })
    }

    fn command(&mut self) -> Result<Node, String> {
        self.skip_spaces();
        let block = if self.eat("((") {
            Node::Simple(Simple {
                words: vec![literal("let"), self.arithmetic()?],
                ..Simple::default()
            })
        } else if self.eat("(") {
            Node::Subshell(self.bracketed()?)
        } else if self.keyword("{") {
            Node::Group(self.until("}")?)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("while") || self.keyword("until") {
            Node::While(self.until("do")?, self.until("done")?)
        } else if let Some(name) = self.function_name() {
            self.skip_lines();
            Node::Function(name, Rc::new(self.nested(Self::command)?))
        } else {
            return self.simple().map(Node::Simple);
        };
        self.skip_spaces();
        if self.closer().is_some() || self.simple()?.words.is_empty() {
            Ok(block)
        } else {
            Err("words follow the end of a block, where a shell takes none".to_owned())
        }
    }

    pub(super) fn bracketed(&mut self) -> Result<Script, String> {
        let script = self.script()?;
        self.close(')').map(|()| script)
    }

    fn conditional(&mut self) -> Result<Node, String> {
        let mut arms = vec![(self.until("then")?, self.script()?)];
        while self.keyword("elif") {
            arms.push((self.until("then")?, self.script()?));
        }
        self.keyword("else");
        Ok(Node::If(arms, self.until("fi")?))
    }

    fn case(&mut self) -> Result<Node, String> {
        self.skip_spaces();
        let subject = self.word()?;
        let mut arms = Vec::new();
        self.skip_lines();
        self.keyword("in");
        self.skip_lines();
        while !self.keyword("esac") {
            let mut patterns = Vec::new();
            self.eat("(");
            while patterns.is_empty() || self.eat("|") {
                self.skip_spaces();
                patterns.push(self.word()?);
                self.skip_spaces();
            }
            self.close(')').map_err(|_| "a block lacks its `esac`")?;
            arms.push((patterns, self.script()?));
            if self.is_at(";&") || self.is_at(";;&") {
                return Err(
                    "a `case` runs on from one arm into the next, which is not read".into(),
                );
            }
            self.eat(";;");
            self.skip_lines();
        }
        Ok(Node::Case(subject, arms))
    }

    fn for_loop(&mut self) -> Result<Node, String> {
        self.skip_spaces();
        if self.is_at("((") {
            return Ok(Node::While(self.until("do")?, self.until("done")?));
        }
        let name = self.name();
        self.skip_lines();
        let items = if self.keyword("in") {
            self.simple()?.words
        } else {
            vec![self.inner(&"\"$@\"".into()).word()?]
        };
        self.until("do")?;
        Ok(Node::For(name, items, self.until("done")?))
    }

    fn function_name(&mut self) -> Option<String> {
        let start = self.at;
        let is_declared = self.keyword("function");
        self.skip_spaces();
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || "_-:.".contains(c));
        self.skip_spaces();
        if !name.is_empty() && (self.eat("()") || self.eat("( )") || is_declared) {
            return Some(name);
        }
        self.at = start;
        None
    }

    fn simple(&mut self) -> Result<Simple, String> {
        let mut simple = Simple::default();
        self.skip_spaces();
        // Between these brackets, `&&` and `<` are words.
        let mut is_a_test = self.is_at_keyword("[[");
        while let Some(next) = self.peek() {
            is_a_test &= !self.is_at_keyword("]]");
            if is_a_test && "&|()<>\n".contains(next) {
                simple.words.push(literal(&self.take_while(|c| c == next)));
            } else if self.redirection(&mut simple)? {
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

    fn redirection(&mut self, simple: &mut Simple) -> Result<bool, String> {
        let start = self.at;
        self.take_while(|c| c.is_ascii_digit());
        let mut operators = "<<< <<- << &>> &> >> >& >| <& <> > <".split(' ');
        let Some(operator) = operators.find(|operator| self.eat(operator)) else {
            self.at = start;
            return Ok(false);
        };
        // Another command's output, or input, in place of a file.
        if self.eat("(") {
            simple.words.push(vec![Part::Command(self.bracketed()?)]);
            return Ok(true);
        }
        self.skip_spaces();
        if self.eat("<(") || self.eat(">(") {
            return self.bracketed().map(|_| true);
        }
        let word = self.word()?;
        match operator {
            "<<<" => simple.input = Some(word),
            "<<" | "<<-" => simple.input = Some(self.here_document(&word)?),
            _ if operator.contains('>') => simple.outputs.push(word),
            _ => {}
        }
        Ok(true)
    }
}
