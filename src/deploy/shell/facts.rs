//! What the conditions on one way through a script have shown of its open variables.

use std::collections::{BTreeMap, BTreeSet};

use crate::deploy::open::{self, Kind};
use crate::deploy::text::Text;

#[derive(Clone, Default, PartialEq)]
pub struct Facts {
    pub values: BTreeMap<String, String>,
    /// Each variable with a value that it does not have.
    ruled_out: BTreeSet<(String, String)>,
}

impl Facts {
    /// What copying them costs, in bytes.
    pub fn size(&self) -> usize {
        8 * (self.values.len() + self.ruled_out.len())
    }

    pub fn learn(&mut self, name: &str, value: &str, is_equal: bool) {
        if is_equal {
            self.values.insert(name.to_owned(), value.to_owned());
        } else {
            self.ruled_out.insert((name.to_owned(), value.to_owned()));
        }
    }

    pub fn rule_out(&self, name: &str, value: &str) -> bool {
        let fact = (name.to_owned(), value.to_owned());
        self.ruled_out.contains(&fact)
    }

    pub fn applied(&self, text: &Text) -> Text {
        open::replaced(text, |kind, name| {
            self.values
                .get(name)
                .cloned()
                .filter(|_| kind == Kind::Variable)
        })
    }

    /// From here on, the name stands for another value.
    pub fn forget(&mut self, name: &str) {
        self.values.remove(name);
        self.ruled_out.retain(|(other, _)| other != name);
    }

    pub fn join(&mut self, other: &Self) {
        let holds_in = |facts: &Self, fact: &(String, String)| {
            let known = facts.values.get(&fact.0);
            facts.ruled_out.contains(fact) || known.is_some_and(|value| *value != fact.1)
        };
        let all = self.ruled_out.union(&other.ruled_out);
        let in_both = all.filter(|fact| holds_in(self, fact) && holds_in(other, fact));
        self.ruled_out = in_both.cloned().collect();
        self.values
            .retain(|name, value| other.values.get(name) == Some(value));
    }
}
