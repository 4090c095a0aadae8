//! Lists, conditions, loops and subshells: where one way through a script becomes several.

use std::rc::Rc;

use super::condition::{self, Status};
use super::expand::Expansion;
use super::scope::Scope;
use super::tree::{Node, Script, Word};
use super::way::{Flow, Shell, Way, Ways, resumed};
use crate::deploy::open;

impl Shell<'_> {
    pub(super) fn script(&mut self, ways: Vec<Way>, script: &Script) -> Ways {
        script.iter().try_fold(ways, |mut ways, node| {
            // Ways that differ only in how their last command ended are one from here on.
            ways.iter_mut()
                .filter(|way| way.flow == Flow::Running)
                .for_each(|way| way.status = Status::default());
            let ways = self.each(ways, |_, way| Ok(vec![way]))?;
            self.each(ways, |shell, way| shell.node(way, node))
        })
    }

    pub(super) fn node(&mut self, mut way: Way, node: &Node) -> Ways {
        let variables = way.scope.variables.values();
        self.spend(
            variables
                .flat_map(|v| &v.values)
                .map(|value| value.len())
                .sum::<usize>()
                / 16,
        )?;
        self.level += 1;
        let ways = match node {
            Node::Simple(simple) => self.simple(way, simple),
            Node::Chain(first, rest) => self.chain(way, first, rest),
            Node::Not(inner) => {
                let negated = |way: Way| Way {
                    status: way.status.negated(),
                    ..way
                };
                Ok(self.node(way, inner)?.into_iter().map(negated).collect())
            }
            Node::Group(script) => self.script(vec![way], script),
            Node::Subshell(script) => self.subshell(way.scope.clone(), way, script),
            Node::If(arms, otherwise) => self.conditional(way, arms, otherwise),
            Node::Case(subject, arms) => self.case(way, subject, arms),
            Node::For(name, items, body) => self.for_loop(way, name, items, body),
            Node::While(before, body) => self.while_loop(way, before, body),
            Node::Function(name, body) => {
                way.scope.functions.insert(name.clone(), Rc::clone(body));
                Ok(vec![way])
            }
        };
        self.level -= 1;
        ways
    }

    /// Runs `script` in `inner`, and comes back to the scope that `way` has.
    pub(super) fn subshell(&mut self, inner: Scope, mut way: Way, script: &Script) -> Ways {
        let outer = std::mem::replace(&mut way.scope, inner);
        let back = |way: Way| {
            let mut scope = outer.clone();
            scope.place.keep_changes_of(&way.scope.place);
            Way {
                flow: Flow::Running,
                scope,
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
        let ways = self.node(way, first)?;
        rest.iter().try_fold(ways, |ways, (needs, node)| {
            self.each(ways, |shell, way| {
                // `cd` and the like are not expected to fail, unless the script provides for it.
                if *needs && way.status == Status::Expected {
                    return shell.node(way, node);
                }
                let mut ways = Vec::new();
                for (held, way) in way.outcomes() {
                    ways.extend(if held == *needs {
                        shell.node(way, node)?
                    } else {
                        vec![way]
                    });
                }
                Ok(ways)
            })
        })
    }

    fn conditional(&mut self, way: Way, arms: &[(Script, Script)], otherwise: &Script) -> Ways {
        let Some(((condition, body), later)) = arms.split_first() else {
            return self.script(vec![way], otherwise);
        };
        let tested = self.script(vec![way], condition)?;
        self.level += 1;
        let ways = self.each(tested, |shell, way| {
            let mut ways = Vec::new();
            for (held, way) in way.outcomes() {
                ways.extend(if held {
                    shell.script(vec![way], body)?
                } else {
                    shell.conditional(way, later, otherwise)?
                });
            }
            Ok(ways)
        });
        self.level -= 1;
        ways
    }

    fn case(&mut self, mut way: Way, subject: &Word, arms: &[(Vec<Word>, Script)]) -> Ways {
        let mut expansion = Expansion::new(self.servers, &mut way.scope.variables);
        let subject = expansion.text(subject)?;
        let mut matches = Vec::new();
        for (patterns, _) in arms {
            let patterns = expansion.words(patterns)?;
            let is_a_default = !expansion.defaults.is_empty();
            matches.push(condition::matches(&subject, &patterns, is_a_default));
        }
        let no_arm = Script::new();
        let bodies = arms.iter().map(|(_, body)| body).chain([&no_arm]);
        let mut possible = Vec::new();
        for (status, body) in matches.into_iter().chain([Status::Known(true)]).zip(bodies) {
            let outcomes = status.outcomes();
            possible.extend(outcomes.contains(&true).then_some((!outcomes[0], body)));
            if outcomes == [true] {
                break;
            }
        }
        possible.sort_by_key(|(is_unlikely, _)| *is_unlikely);
        let mut ways = Vec::new();
        for (_, body) in possible {
            ways.extend(self.script(vec![way.clone()], body)?);
        }
        Ok(ways)
    }

    fn for_loop(&mut self, mut way: Way, name: &str, items: &[Word], body: &Script) -> Ways {
        let mut expansion = Expansion::new(self.servers, &mut way.scope.variables);
        let items = expansion.words(items)?;
        let defaults = expansion.defaults;
        let mut ways = vec![way];
        for item in items {
            // A pattern or an open value may stand for any number of words.
            let is_open = open::is_open(&item) || item.contains(['*', '?', '{']);
            let value = if is_open {
                open::variable(name).into()
            } else {
                item
            };
            ways = self.each(ways, |shell, before| {
                let mut way = before.clone();
                way.scope.set(name, vec![value.clone()], &defaults);
                let mut ways = shell.round(way, body)?;
                ways.extend(is_open.then_some(before));
                Ok(ways)
            })?;
        }
        Ok(resumed(ways, Flow::Break))
    }

    /// No round, one, and two where the first starts a server, which shows if the next is another.
    fn while_loop(&mut self, way: Way, before: &Script, body: &Script) -> Ways {
        let tested = self.script(vec![way], before)?;
        let ways = self.each(tested, |shell, way| {
            let once = shell.round(way.clone(), body)?;
            let mut ways = shell.each(once, |shell, after| {
                if after.started == way.started {
                    Ok(vec![after])
                } else {
                    shell.round(after, body)
                }
            })?;
            ways.insert(0, way);
            Ok(ways)
        })?;
        Ok(resumed(ways, Flow::Break))
    }

    fn round(&mut self, way: Way, body: &Script) -> Ways {
        Ok(resumed(self.script(vec![way], body)?, Flow::Continue))
    }
}
