//! Lists, conditions and subshells: where one way through a script becomes several.

use std::rc::Rc;

use super::expand::Expansion;
use super::scope::Scope;
use super::status::Status;
use super::syntax::{Node, Script, Word};
use super::way::{Flow, Shell, Way, Ways};

impl Shell<'_> {
    pub(super) fn script(&mut self, mut ways: Vec<Way>, script: &[Node]) -> Ways {
        let mut joined = 1;
        for node in script {
            if ways.iter().all(|way| way.flow != Flow::Running) {
                break;
            }
            // Ways that differ only in how their last command ended are one from here on.
            ways.iter_mut()
                .filter(|way| way.flow == Flow::Running)
                .for_each(|way| way.status = Status::default());
            if ways.len() > joined || !self.by_defaults {
                ways = self.joined(ways)?;
            }
            joined = ways.len();
            ways = self.each(ways, |shell, way| shell.node(way, node))?;
        }
        if ways.len() > joined {
            self.joined(ways)
        } else {
            Ok(ways)
        }
    }

    pub(super) fn node(&mut self, mut way: Way, node: &Node) -> Ways {
        self.spend(way.size())?;
        self.level += 1;
        let ways = match node {
            Node::Simple(simple) => self.simple(way, simple),
            Node::Test(words) => {
                let status = Expansion::new(self, &mut way).comparison(words)?;
                Ok(vec![way.with(status)])
            }
            Node::Chain(first, rest) => self.chain(way, first, rest),
            Node::Not(inner) => {
                let mut ways = self.node(way, inner)?;
                for way in ways.iter_mut().filter(|way| way.flow == Flow::Running) {
                    way.status = way.status.clone().negated();
                }
                Ok(ways)
            }
            Node::Pipeline(parts) => self.pipeline(way, parts),
            Node::Group(script) => self.script(vec![way], script),
            Node::Subshell(script) => self.subshell(way.scope.clone(), way, script),
            Node::Redirected(inner, to) => {
                self.redirected(way, to, |shell, way| shell.node(way, inner))
            }
            Node::If(arms, otherwise) => self.conditional(way, arms, otherwise),
            Node::Case(subject, arms) => self.case(way, subject, arms),
            Node::For(name, items, body) => self.for_loop(way, name, items, body),
            Node::While(condition, body, step) => self.while_loop(way, condition, body, step),
            Node::Function(name, body) => {
                Rc::make_mut(&mut way.scope.functions).insert(name.clone(), Rc::clone(body));
                Ok(vec![way])
            }
        };
        self.level -= 1;
        ways
    }

    /// Runs `script` in `inner`, and comes back to the scope that `way` has.
    pub(super) fn subshell(&mut self, inner: Scope, mut way: Way, script: &[Node]) -> Ways {
        let outer = std::mem::replace(&mut way.scope, inner);
        let facts = way.facts.clone();
        let back = |way: Way| {
            let mut scope = outer.clone();
            scope.place.keep_changes_of(&way.scope.place);
            Way {
                flow: Flow::Running,
                scope,
                facts: facts.clone(),
                ..way
            }
        };
        Ok(self
            .script(vec![way], script)?
            .into_iter()
            .map(back)
            .collect())
    }

    fn chain(&mut self, way: Way, first: &Node, rest: &[(bool, Node)]) -> Ways {
        let mut ways = self.node(way, first)?;
        for (needs, node) in rest {
            if ways.len() > 2 {
                ways = self.joined(ways)?;
            }
            ways = self.each(ways, |shell, way| {
                // `cd` and the like are not expected to fail, unless the script provides for it.
                if *needs && way.status == Status::Expected {
                    return shell.node(way, node);
                }
                let mut ways = Vec::new();
                for (held, way) in shell.outcomes(way) {
                    ways.extend(if held == *needs {
                        shell.node(way, node)?
                    } else {
                        vec![way]
                    });
                }
                Ok(ways)
            })?;
        }
        Ok(ways)
    }

    fn conditional(&mut self, way: Way, arms: &[(Script, Script)], otherwise: &Script) -> Ways {
        // The ways of an unlikely arm come after those of all later arms.
        let (mut likely, mut unlikely) = (Vec::new(), Vec::new());
        let mut left = vec![way];
        for (condition, body) in arms {
            let tested = self.script(std::mem::take(&mut left), condition)?;
            let mut entering = Vec::new();
            let mut is_likely = None;
            likely.extend(self.each(tested, |shell, way| {
                for (held, way) in shell.outcomes(way) {
                    is_likely.get_or_insert(held);
                    if held { &mut entering } else { &mut left }.push(way);
                }
                Ok(Vec::new())
            })?);
            let ways = self.script(entering, body)?;
            if is_likely == Some(false) {
                unlikely.push(ways);
            } else {
                likely.extend(ways);
            }
        }
        likely.extend(
            self.script(
                left.into_iter()
                    .map(|way| way.with(Status::Expected))
                    .collect(),
                otherwise,
            )?,
        );
        likely.extend(unlikely.into_iter().rev().flatten());
        Ok(likely)
    }

    fn case(&mut self, mut way: Way, subject: &Word, arms: &[(Vec<Word>, Script)]) -> Ways {
        let mut expansion = Expansion::new(self, &mut way);
        let subject = expansion.text(subject)?;
        let mut tests = Vec::new();
        for (patterns, body) in arms {
            for pattern in patterns {
                let pattern = expansion.pattern(pattern)?;
                tests.push((expansion.matches(&subject, &pattern)?, &body[..]));
            }
        }
        tests.push((Status::Known(true), &[]));
        let mut possible = Vec::new();
        let mut unmatched = Some(way);
        for (status, body) in tests {
            let Some(way) = unmatched.take() else { break };
            self.spend(way.size())?;
            for (rank, (held, way)) in self.outcomes(way.with(status)).into_iter().enumerate() {
                if held {
                    possible.push((rank, way, body));
                } else {
                    unmatched = Some(way);
                }
            }
        }
        possible.sort_by_key(|(rank, ..)| *rank);
        let mut ways = Vec::new();
        for (_, way, body) in possible {
            ways.extend(self.script(vec![way], body)?);
        }
        self.joined(ways)
    }
}
