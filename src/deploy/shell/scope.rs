//! A shell's variables and functions, and the commands that change them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::expand::{ARGUMENTS, Variable, Variables};
use super::tree::Node;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::text::Text;
use crate::deploy::word::{assigning, assignment};

pub type Names = BTreeSet<String>;

/// What ends with a subshell.
#[derive(Clone, Default, PartialEq)]
pub struct Scope {
    pub variables: Variables,
    /// What the running function's own variables hide.
    pub hidden: BTreeMap<String, Option<Variable>>,
    pub functions: BTreeMap<String, Rc<Node>>,
    pub exports_all: bool,
    pub place: Place,
}

impl Scope {
    /// That of a new shell, which has the variables of its place.
    pub fn inheriting(mut place: Place) -> Self {
        let mut scope = Self::default();
        let inherited = std::mem::take(&mut place.environment);
        let inherited = Vec::from_iter(inherited.iter().map(|(name, v)| assigning(name, v)));
        scope.declare("export", &inherited, &place.defaults);
        Self { place, ..scope }
    }

    pub fn set(&mut self, name: &str, values: Vec<Text>, defaults: &Names) {
        let variable = self.variables.entry(name.to_owned()).or_default();
        (variable.values, variable.defaults) = (values, defaults.clone());
        variable.is_exported |= self.exports_all && name != ARGUMENTS;
    }

    /// `left` begins with `NAME=` or `NAME+=`.
    pub fn assign(&mut self, left: &str, mut values: Vec<Text>, is_array: bool, defaults: &Names) {
        let Some((name, appends, _)) = assignment(left) else {
            return;
        };
        let old = self.variables.get(name).filter(|_| appends);
        let Variable {
            values: mut before,
            defaults: mut all,
            ..
        } = old.cloned().unwrap_or_default();
        match before.first_mut() {
            Some(first) if !is_array => first.push(&Text::joined(&values, "")),
            _ => before.append(&mut values),
        }
        all.extend(defaults.iter().cloned());
        self.set(name, before, &all);
    }

    pub fn assign_word(&mut self, word: &Text, defaults: &Names) {
        if let Some((_, _, value)) = assignment(word) {
            self.assign(word, vec![word.part(value)], false, defaults);
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.set(name, vec![open::variable(name).into()], &Names::new());
    }

    /// Until the running function returns.
    pub fn hide(&mut self, name: &str) {
        let outer = self.variables.get(name).cloned();
        self.hidden.entry(name.to_owned()).or_insert(outer);
    }

    pub fn declare(&mut self, command: &str, words: &[Text], defaults: &Names) {
        let has = |letter| {
            words
                .iter()
                .any(|w| w.starts_with('-') && w.contains(letter))
        };
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let name = assignment(word).map_or(&**word, |(name, ..)| name);
            if command == "local" {
                self.hide(name);
                self.set(name, Vec::new(), defaults);
            } else if !self.variables.contains_key(name) && command == "export" {
                self.set(name, vec![open::optional(name).into()], &Names::new());
            }
            self.assign_word(word, defaults);
            let variable = self.variables.entry(name.to_owned()).or_default();
            match command {
                "export" | "ENV" => variable.is_exported = !has('n'),
                // A reference, through which any later line may change another variable.
                _ if has('n') => {
                    self.forget(name);
                    self.place
                        .unread
                        .insert(open::spelled(&format!("{command} -n {name}")));
                }
                // A sum.
                _ if has('i') => self.forget(name),
                _ => variable.is_exported |= has('x'),
            }
        }
    }

    pub fn options(&mut self, words: &[Text], defaults: &Names) {
        for (at, word) in words.iter().enumerate() {
            let before = &words[at.saturating_sub(1)];
            match &**word {
                "--" => return self.set(ARGUMENTS, words[at + 1..].to_vec(), defaults),
                "allexport" => self.exports_all = before.starts_with('-'),
                _ if word.starts_with(['-', '+']) && word.contains('a') => {
                    self.exports_all = word.starts_with('-');
                }
                _ => {}
            }
        }
    }
}
