//! What stands between `[[` and `]]`, as a chain of single comparisons.

use super::parser::Parser;
use super::tree::{Node, chain, literal};

impl Parser {
    pub(super) fn double_brackets(&mut self) -> Result<Node, String> {
        let test = self.either()?;
        if self.keyword("]]") {
            Ok(test)
        } else {
            Err("a `[[` lacks its `]]`".to_owned())
        }
    }

    fn either(&mut self) -> Result<Node, String> {
        self.joined_by("||", |parser| parser.joined_by("&&", Self::comparison))
    }

    fn joined_by(
        &mut self,
        operator: &str,
        read: fn(&mut Self) -> Result<Node, String>,
    ) -> Result<Node, String> {
        let first = read(self)?;
        let mut rest = Vec::new();
        while self.eat(operator) {
            rest.push((operator == "&&", read(self)?));
        }
        Ok(chain(first, rest))
    }

    fn comparison(&mut self) -> Result<Node, String> {
        self.skip_lines();
        if self.keyword("!") {
            return Ok(Node::Not(Box::new(self.nested(Self::comparison)?)));
        }
        if self.eat("(") {
            let inner = self.nested(Self::either)?;
            self.close(')')?;
            self.skip_lines();
            return Ok(inner);
        }
        let mut words = Vec::new();
        while !self.is_at_keyword("]]") && self.peek().is_some_and(|c| !"&|);".contains(c)) {
            words.push(match self.next_if(|c| "<>".contains(c)) {
                Some(operator) => literal(&operator.to_string()),
                None => self.pattern()?,
            });
            self.skip_lines();
        }
        Ok(Node::Test(words))
    }
}
