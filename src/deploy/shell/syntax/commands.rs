//! The commands and blocks of a shell script.

use std::rc::Rc;

use super::parser::Parser;
use super::tree::{Node, Script, Word, chain, command};
use crate::deploy::text::Text;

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

    fn closer(&self) -> Option<&'static str> {
        CLOSERS.into_iter().find(|word| self.is_at_keyword(word))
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
        Ok(chain(first, rest))
    }

    fn pipeline(&mut self) -> Result<Node, String> {
        let is_negated = self.keyword("!");
        self.keyword("time");
        let mut parts = vec![self.command()?];
        while !self.is_at("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            parts.push(self.command()?);
        }
        let node = match parts.len() {
            1 => parts.remove(0),
            _ => Node::Pipeline(parts),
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
            command("let", self.arithmetic()?)
        } else if self.keyword("[[") {
            self.double_brackets()?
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
        } else if self.keyword("while") {
            Node::While(self.until("do")?, self.until("done")?, Script::new())
        } else if self.keyword("until") {
            let condition = Node::Not(Box::new(Node::Group(self.until("do")?)));
            Node::While(vec![condition], self.until("done")?, Script::new())
        } else if let Some(name) = self.function_name() {
            self.skip_lines();
            Node::Function(name, Rc::new(self.nested(Self::command)?))
        } else {
            return self.simple().map(Node::Simple);
        };
        self.skip_spaces();
        if self.closer().is_some() {
            return Ok(block);
        }
        let after = self.simple()?;
        if !after.words.is_empty() {
            Err("words follow the end of a block, where a shell takes none".to_owned())
        } else if after.redirections == Default::default() {
            Ok(block)
        } else {
            Ok(Node::Redirected(Box::new(block), after.redirections))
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
        if self.eat("((") {
            return self.counting_loop();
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

    /// What follows `for ((`.
    fn counting_loop(&mut self) -> Result<Node, String> {
        let mut sum = || {
            let text = self.text_while(|c| c != ';');
            self.close(';')?;
            Ok::<_, String>(command("let", self.inner(&text).quoted(None)?))
        };
        let (start, condition) = (sum()?, sum()?);
        let step = command("let", self.arithmetic()?);
        self.until("do")?;
        let rounds = Node::While(vec![condition], self.until("done")?, vec![step]);
        Ok(Node::Group(vec![start, rounds]))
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
}

/// Words alone, in which only spaces, quotes and variables have a meaning.
pub fn words(text: &Text) -> Result<Vec<Word>, String> {
    let mut parser = Parser::new(text, 0);
    let mut words = Vec::new();
    loop {
        parser.take_while(char::is_whitespace);
        if parser.peek().is_none() {
            return Ok(words);
        }
        words.push(parser.unquoted(char::is_whitespace)?);
    }
}

/// Text in which only variables have a meaning.
pub fn document(text: &Text) -> Result<Word, String> {
    Parser::new(text, 0).quoted(None)
}
