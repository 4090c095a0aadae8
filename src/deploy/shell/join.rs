//! Where branches meet again. In a scan their ways become one, and a value that differs is open.
//! Ways stay apart only if they differ in the server itself, its speculation, or the user's choice.

use std::rc::Rc;

use super::scope::Variable;
use super::status::{Names, Status};
use super::way::{Flow, Shell, Way, Ways};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::is_flag;
use crate::support::limits::LAUNCH_WAYS;

/// Past this many, ways are joined whatever they differ in.
const MOST_APART: usize = 32;

/// Two lists of words, as what they share at each end and what lies between.
struct Difference<'a> {
    before: &'a [Text],
    between: [&'a [Text]; 2],
    after: &'a [Text],
}

impl<'a> Difference<'a> {
    fn of(a: &'a [Text], b: &'a [Text]) -> Self {
        let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let ends = a[start..].iter().rev().zip(b[start..].iter().rev());
        let end = ends.take_while(|(a, b)| a == b).count();
        Self {
            before: &a[..start],
            between: [a, b].map(|words| &words[start..words.len() - end]),
            after: &a[a.len() - end..],
        }
    }
}

impl Shell<'_> {
    pub(super) fn joined(&mut self, ways: Vec<Way>) -> Ways {
        let mut all: Vec<Way> = Vec::new();
        for mut way in ways {
            self.spend(way.size() * (1 + all.len()))?;
            if !self.by_defaults {
                let is_idle = way.flow == Flow::Exit && way.started.is_empty() && self.level == 0;
                if !is_idle && !all.contains(&way) {
                    all.push(way);
                }
                LAUNCH_WAYS.check(all.len())?;
                continue;
            }
            if way.flow == Flow::Exit {
                (way.scope.variables, way.facts) = Default::default();
            }
            if let Status::Compared { .. } = way.status {
                way.status = Status::Open(true);
            }
            let is_full = all.len() >= MOST_APART;
            let fits = |other: &&mut Way| {
                other.flow == way.flow
                    && (is_full || other.status == way.status && !self.keeps_apart(other, &way))
            };
            match all.iter_mut().find(fits) {
                Some(other) => self.join(other, &way),
                None => all.push(way),
            }
        }
        Ok(all)
    }

    /// The inputs to which this way gives a value, as a `case` on the first argument does.
    pub(super) fn choices(&self, way: &Way) -> Vec<(String, String)> {
        let values = way.facts.values.clone().into_iter();
        Vec::from_iter(values.filter(|(name, value)| {
            self.inputs.include(name) && !value.is_empty() && !value.starts_with('-')
        }))
    }

    fn keeps_apart(&self, a: &Way, b: &Way) -> bool {
        let matters = |name: &String| {
            let [a, b] = [a, b].map(|way| words_of(way.scope.variables.get(name)));
            let Difference {
                before, between, ..
            } = Difference::of(&a, &b);
            // Two values of one flag differ in that flag.
            let is_a_value = |words: &&[Text]| words.first().is_some_and(|word| !is_flag(word));
            let flag = before
                .last()
                .filter(|word| is_flag(word) && between.iter().all(is_a_value));
            let speaks = |words: &&[Text]| {
                self.speaks_of_a_server(&Text::joined(flag.into_iter().chain(*words), " "))
            };
            between.iter().any(speaks)
        };
        redefine(a, b) || self.choices(a) != self.choices(b) || differing(a, b).iter().any(matters)
    }

    pub(super) fn speaks_of_a_server(&self, text: &str) -> bool {
        self.servers.mention_speculation(text) || self.servers.are_named_in(text)
    }

    pub(super) fn join(&self, way: &mut Way, other: &Way) {
        let names = differing(way, other);
        let joined = |name: &String| {
            let [a, b] = [&*way, other].map(|way| way.scope.variables.get(name));
            self.joined_variable(name, a.map(|a| &**a), b.map(|b| &**b), way)
        };
        let variables = Vec::from_iter(names.iter().map(joined));
        way.facts.join(&other.facts);
        for (name, variable) in names.into_iter().zip(variables) {
            way.facts.forget(&name);
            way.scope.insert(&name, variable);
        }
        for (name, body) in other.scope.functions.iter() {
            match way.scope.functions.get(name) {
                Some(own) if own == body => {}
                Some(_) => drop(way.scope.place.unread.insert(format!("{name}()"))),
                None => {
                    drop(Rc::make_mut(&mut way.scope.functions).insert(name.clone(), body.clone()))
                }
            }
        }
        for (name, hidden) in &other.scope.hidden {
            way.scope
                .hidden
                .entry(name.clone())
                .or_insert(hidden.clone());
        }
        way.scope.place.join(&other.scope.place);
        way.started.extend(&other.started);
        way.started.sort_unstable();
        way.started.dedup();
        if way.output != other.output {
            way.output = Some(open::command("...").into());
        }
        way.input.take_if(|own| Some(&*own) != other.input.as_ref());
        if way.status != other.status {
            way.status = Status::Open(true);
        }
        way.decided_by
            .retain(|name| other.decided_by.contains(name));
    }

    fn joined_variable(
        &self,
        name: &str,
        a: Option<&Variable>,
        b: Option<&Variable>,
        way: &Way,
    ) -> Variable {
        let [a, b] = [a, b].map(|one| one.cloned().unwrap_or_default());
        let is_a_list = a.values.len().max(b.values.len()) > 1;
        let words = [&a, &b].map(|one| match &one.values[..] {
            [value] if !is_a_list => Vec::from_iter(value.words()),
            values => values.to_vec(),
        });
        let difference = Difference::of(&words[0], &words[1]);
        let is_harmless = |words: &&[Text]| {
            (self.servers.are_harmless)(&Vec::from_iter(words.iter().map(Text::to_string)))
        };
        let mut joined = Variable {
            is_exported: a.is_exported || b.is_exported,
            defaults: &a.defaults | &b.defaults,
            ..a.clone()
        };
        if a.keys == b.keys && difference.between.iter().all(is_harmless) {
            return joined;
        }
        let mark = [Text::from(open::variable(name))];
        let before = difference
            .before
            .strip_suffix(&mark)
            .unwrap_or(difference.before);
        let words = [before, &mark, difference.after].concat();
        joined.values = match way.scope.place.supplied(name) {
            Some(value) if !is_a_list => vec![value],
            _ if !a.keys.is_empty() || !b.keys.is_empty() => mark.to_vec(),
            _ if is_a_list => words,
            _ => vec![Text::joined(&words, " ")],
        };
        joined.keys.clear();
        joined
    }
}

fn words_of(variable: Option<&Rc<Variable>>) -> Vec<Text> {
    let values = variable.into_iter().flat_map(|variable| &variable.values);
    values.flat_map(Text::words).collect()
}

fn differing(a: &Way, b: &Way) -> Names {
    let [a, b] = [a, b].map(|way| &way.scope.variables);
    if Rc::ptr_eq(a, b) {
        return Names::new();
    }
    let changed = a.iter().filter(|(name, own)| b.get(*name) != Some(own));
    let added = b.iter().filter(|(name, _)| !a.contains_key(*name));
    changed.chain(added).map(|(name, _)| name.clone()).collect()
}

/// Whether they give one function two bodies.
fn redefine(a: &Way, b: &Way) -> bool {
    let [a, b] = [a, b].map(|way| &way.scope.functions);
    let differs = |(name, own)| b.get(name).is_some_and(|body| body != own);
    !Rc::ptr_eq(a, b) && a.iter().any(differs)
}
