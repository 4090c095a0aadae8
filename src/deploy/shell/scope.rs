//! A shell's variables and functions, and the commands that change them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::status::Names;
use super::syntax::Node;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::text::Text;
use crate::deploy::word::{assignment, is_in_a_name};

/// The arguments of a function or of the script are kept under this name.
pub const ARGUMENTS: &str = "@";

const MOST_REFERENCES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Several for an array, and none once it is unset.
    pub values: Vec<Text>,
    /// One for each value, unless they are numbered from 0.
    pub keys: Vec<String>,
    pub is_associative: bool,
    /// The variable that it stands for, after `local -n`.
    pub refers_to: Option<String>,
    pub is_exported: bool,
    /// The variables whose defaults went into it, so that the environment may give it another value.
    pub defaults: Names,
}

impl Variable {
    /// What changing it costs, in bytes.
    pub fn size(&self) -> usize {
        self.values.len() + 8 * self.keys.len()
    }

    pub fn keys(&self) -> Vec<String> {
        let numbers = (self.keys.len()..self.values.len()).map(|at| at.to_string());
        self.keys.iter().cloned().chain(numbers).collect()
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        let number = || match key.parse::<isize>().ok()? {
            back @ ..0 => self.values.len().checked_add_signed(back),
            at => usize::try_from(at)
                .ok()
                .filter(|at| *at < self.values.len()),
        };
        if self.keys.is_empty() {
            number()
        } else {
            self.keys.iter().position(|own| own == key)
        }
    }

    fn remove(&mut self, name: &str, key: &str) {
        let is_known = key.parse::<isize>().is_ok() || self.is_associative && !open::is_open(key);
        if let Some(at) = self.position(key) {
            self.keys = self.keys();
            self.keys.remove(at);
            self.values.remove(at);
        } else if !is_known {
            self.put(None, open::variable(name).into(), false);
        }
    }

    /// With no key, after the last item.
    fn put(&mut self, key: Option<&str>, value: Text, appends: bool) {
        if key.is_some_and(open::is_open) {
            self.keys.clear();
            self.values = Vec::from_iter(key.and_then(open::first).map(Text::from));
            return;
        }
        match key.and_then(|key| self.position(key)) {
            Some(at) if appends => self.values[at].push(&value),
            Some(at) => self.values[at] = value,
            None => {
                let last = self.keys.last().and_then(|key| key.parse::<usize>().ok());
                let next = last.map_or(self.values.len(), |last| last.saturating_add(1));
                let key = key.map_or(next.to_string(), str::to_owned);
                if !self.keys.is_empty() || key != self.values.len().to_string() {
                    self.keys = self.keys();
                    self.keys.push(key);
                }
                self.values.push(value);
            }
        }
    }
}

/// `NAME[KEY]=VALUE`, or in an array's brackets `[KEY]=VALUE`. The flag says whether it appends.
pub fn item(word: &str) -> Option<(&str, &str, bool, &str)> {
    let (name, rest) = word.split_once('[')?;
    let (key, rest) = rest.split_once(']')?;
    let value = rest.strip_prefix("+=").or(rest.strip_prefix('='))?;
    let is_a_name = name.is_empty() || assignment(&format!("{name}=")).is_some_and(|a| a.0 == name);
    is_a_name.then_some((name, key, rest.starts_with('+'), value))
}

/// What ends with a subshell. Clones share the variables until one changes.
#[derive(Clone, Default, PartialEq)]
pub struct Scope {
    pub variables: Rc<BTreeMap<String, Rc<Variable>>>,
    /// What the running function's own variables hide.
    pub hidden: BTreeMap<String, Option<Rc<Variable>>>,
    pub functions: Rc<BTreeMap<String, Rc<Node>>>,
    pub exports_all: bool,
    /// `set -u`
    pub refuses_unset: bool,
    /// Boxed, since a scope is moved through every level of a script.
    pub place: Box<Place>,
}

impl Scope {
    /// That of a new shell, which has the variables of its place.
    pub fn inheriting(mut place: Place) -> Self {
        let mut scope = Self::default();
        for (name, value) in std::mem::take(&mut place.environment) {
            scope.set(&name, vec![value], &place.defaults);
            scope.variable(&name).is_exported = true;
        }
        scope.place = Box::new(place);
        scope
    }

    /// The name of the variable that `name` stands for, which is nearly always its own.
    fn target<'a>(&'a self, name: &'a str) -> &'a str {
        let next = |name: &&str| self.variables.get(*name)?.refers_to.as_deref();
        let names = std::iter::successors(Some(name), next).take(MOST_REFERENCES);
        names.last().unwrap_or(name)
    }

    pub fn get(&self, name: &str) -> Option<&Rc<Variable>> {
        self.variables.get(self.target(name))
    }

    /// `local -n NAME=OTHER`
    pub fn refer(&mut self, command: &str, words: &[Text]) {
        for (name, _, other) in words.iter().filter_map(|word| assignment(word)) {
            if self.makes_local(command, words) {
                self.hide(name);
            }
            let refers_to = Some(other.to_owned());
            self.insert(
                name,
                Variable {
                    refers_to,
                    ..Variable::default()
                },
            );
        }
    }

    pub fn variable(&mut self, name: &str) -> &mut Variable {
        let name = self.target(name).to_owned();
        let variables = Rc::make_mut(&mut self.variables);
        Rc::make_mut(variables.entry(name).or_default())
    }

    pub fn insert(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), Rc::new(variable));
    }

    pub fn value(&self, name: &str) -> Option<&Text> {
        self.get(name)?.values.first()
    }

    pub fn set(&mut self, name: &str, values: Vec<Text>, defaults: &Names) {
        let is_exported = self.exports_all && name != ARGUMENTS;
        let variable = self.variable(name);
        (variable.values, variable.defaults) = (values, defaults.clone());
        variable.keys.clear();
        variable.is_exported |= is_exported;
    }

    /// `left` is `NAME=` or `NAME+=`.
    pub fn assign_array(&mut self, left: &str, items: &[Text], defaults: &Names) {
        let Some((name, appends, _)) = assignment(left) else {
            return;
        };
        if !appends {
            self.set(name, Vec::new(), defaults);
        }
        let variable = self.variable(name);
        variable.defaults.extend(defaults.iter().cloned());
        for word in items {
            match item(word) {
                Some(("", key, appends, value)) => {
                    variable.put(Some(key), word.part(value), appends)
                }
                _ => variable.put(None, word.clone(), false),
            }
        }
    }

    pub fn assign(&mut self, word: &Text, defaults: &Names) {
        let (name, key, appends, value) = match (assignment(word), item(word)) {
            (Some((name, false, value)), _) => {
                return self.set(name, vec![word.part(value)], defaults);
            }
            (Some((name, true, value)), _) => (name, "0", true, value),
            (None, Some(item)) => item,
            (None, None) => return,
        };
        let is_exported = self.exports_all;
        let variable = self.variable(name);
        variable.put(Some(key), word.part(value), appends);
        variable.defaults.extend(defaults.iter().cloned());
        variable.is_exported |= is_exported;
    }

    /// Until the running function returns.
    pub fn hide(&mut self, name: &str) {
        let outer = self.variables.get(name).cloned();
        self.hidden.entry(name.to_owned()).or_insert(outer);
    }

    /// Ends what the running function hid, and goes back to what its caller had hidden.
    pub fn reveal(&mut self, outer: BTreeMap<String, Option<Rc<Variable>>>) {
        let variables = Rc::make_mut(&mut self.variables);
        for (name, hidden) in std::mem::replace(&mut self.hidden, outer) {
            match hidden {
                Some(variable) => variables.insert(name, variable),
                None => variables.remove(&name),
            };
        }
    }

    /// Whether a command with these words makes variables that end with the running function.
    pub fn makes_local(&self, command: &str, words: &[Text]) -> bool {
        let is_in_a_function = self.hidden.contains_key(ARGUMENTS);
        let declares = ["declare", "typeset"].contains(&command) && !has_option(words, 'g');
        command == "local" || declares && is_in_a_function
    }

    pub fn declare(&mut self, command: &str, words: &[Text], defaults: &Names) {
        let has = |letter| has_option(words, letter);
        if has('f') || has('F') || has('p') {
            return;
        }
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let name = assignment(word).map_or(&**word, |(name, ..)| name);
            if self.makes_local(command, words) {
                self.hide(name);
                if self.target(name) != name {
                    self.insert(name, Variable::default());
                }
                self.set(name, Vec::new(), defaults);
            } else if !self.variables.contains_key(name) && command == "export" {
                self.set(name, vec![open::optional(name).into()], &Names::new());
            }
            self.assign(word, defaults);
            let variable = self.variable(name);
            variable.is_associative |= has('A');
            let is_a_number = |value: &Text| value.parse::<i64>().is_ok();
            match command {
                "export" | "ENV" => variable.is_exported = !has('n'),
                // A reference, through which any later line may change another variable.
                _ if has('n') => {
                    variable.values = vec![open::variable(name).into()];
                    let line = open::spelled(&format!("{command} -n {name}"));
                    self.place.unread.insert(line);
                }
                _ if has('i') && !variable.values.iter().all(is_a_number)
                    || has('l')
                    || has('u') =>
                {
                    variable.values = vec![open::variable(name).into()];
                }
                _ => variable.is_exported |= has('x'),
            }
        }
    }

    pub fn unset(&mut self, words: &[Text]) {
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            if has_option(words, 'f') {
                Rc::make_mut(&mut self.functions).remove(&**word);
            } else if let Some((name, key)) = word.split_once('[') {
                self.variable(name).remove(name, key.trim_end_matches(']'));
            } else {
                self.insert(word, Variable::default());
            }
        }
    }

    /// The words after `set`.
    pub fn options(&mut self, words: &[Text], defaults: &Names) {
        for (at, word) in words.iter().enumerate() {
            let before = &words[at.saturating_sub(1)];
            let is_on = word.starts_with('-');
            match &**word {
                "--" => return self.set(ARGUMENTS, words[at + 1..].to_vec(), defaults),
                "allexport" => self.exports_all = before.starts_with('-'),
                "nounset" => self.refuses_unset = before.starts_with('-'),
                _ if word.starts_with(['-', '+']) => {
                    if word.contains('a') {
                        self.exports_all = is_on;
                    }
                    if word.contains('u') {
                        self.refuses_unset = is_on;
                    }
                }
                _ if at > 0 && before.ends_with('o') => {}
                _ => return self.set(ARGUMENTS, words[at..].to_vec(), defaults),
            }
        }
    }
}

pub fn has_option(words: &[Text], letter: char) -> bool {
    let mut options = words.iter().take_while(|word| word.starts_with('-'));
    options.any(|word| word.contains(letter))
}

/// Whether the words of a declaration make names for other variables, and say which.
pub fn are_references(words: &[Text]) -> bool {
    let is_one = |word: &Text| {
        assignment(word).is_some_and(|(name, _, other)| {
            name != other && !other.is_empty() && other.chars().all(is_in_a_name)
        })
    };
    has_option(words, 'n')
        && words
            .iter()
            .all(|word| word.starts_with('-') || is_one(word))
}
