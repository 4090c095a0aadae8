//! `$NAME`, and the operators of `${NAME...}` that ask whether it is set.

use super::expand::{Expansion, Fields};
use super::inputs::is_an_argument;
use super::scope::{ARGUMENTS, Variable};
use super::syntax::{Form, Parameter, Part, Word};
use crate::deploy::open::{self, Kind};
use crate::deploy::text::Text;
use crate::deploy::word::is_flag;
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// Variables that a shell, a login or a scheduler sets. One that ends with `_` is a beginning.
const AMBIENT: &str = "? ! $ - 0 HOME USER LOGNAME UID EUID HOSTNAME PATH SHELL OSTYPE RANDOM \
    SECONDS PPID LINENO OPTARG REPLY PIPESTATUS FUNCNAME BASH_ SLURM_ PBS_ LSB_ OMPI_ PMI_ LWS_";

fn is_ambient(name: &str) -> bool {
    let fits = |one: &str| one == name || one.ends_with('_') && name.starts_with(one);
    AMBIENT.split_whitespace().any(fits)
}

/// Whether they are there only if someone outside the script gives them.
fn are_from_outside(values: &[Text]) -> bool {
    values.iter().any(|value| !value.is_empty())
        && values.iter().all(|value| open::if_absent(value).is_empty())
}

impl Expansion<'_, '_> {
    /// Nothing if the script does not set it.
    pub fn values(&mut self, name: &str, index: Option<&str>) -> Option<Vec<Text>> {
        let own = self.own_values(name, index);
        let place = &self.way.scope.place;
        if !self.shell.by_defaults {
            return own.or_else(|| match name {
                "PWD" => Some(vec![".".into()]),
                "HOME" => Some(vec![std::env::home_dir()?.display().to_string().into()]),
                _ => None,
            });
        }
        let is_blank = |values: &Vec<Text>| open::if_absent(&values.concat()).is_empty();
        let is_required =
            self.shell.inputs.required.contains(name) && own.as_ref().is_none_or(is_blank);
        let supplied = place.supplied(name);
        let supplied =
            supplied.filter(|_| is_required || own.as_deref().is_none_or(are_from_outside));
        let values = match own {
            _ if supplied.is_some() => Vec::from_iter(supplied),
            None if name == "PWD" => vec![self.way.folder()],
            Some(values) if !is_required => values,
            None if !is_required && !is_ambient(name) => return None,
            _ => vec![open::variable(name).into()],
        };
        Some(
            values
                .iter()
                .map(|one| self.way.facts.applied(one))
                .collect(),
        )
    }

    fn own_values(&mut self, name: &str, index: Option<&str>) -> Option<Vec<Text>> {
        let by_defaults = self.shell.by_defaults;
        let (own, key) = match name.parse::<usize>() {
            Ok(number @ 1..) => (ARGUMENTS, (number - 1).to_string()),
            _ if is_an_argument(name) => (ARGUMENTS, name.to_owned()),
            _ => (name, index.unwrap_or("0").to_owned()),
        };
        let variable = self.way.scope.get(own)?.clone();
        self.defaults.extend(variable.defaults.iter().cloned());
        let Variable { values, keys, .. } = &*variable;
        let more = open::optional(ARGUMENTS);
        let given = || {
            values
                .iter()
                .filter(|value| !by_defaults || **value != *more)
        };
        let may_have_more = values.last().is_some_and(|last| open::is_open(last));
        Some(match &*key {
            "@" => values.clone(),
            "*" => {
                let separator = self.way.separators().chars().take(1);
                vec![Text::joined(values, &String::from_iter(separator))]
            }
            "#" if by_defaults || !may_have_more => {
                self.absent
                    .extend(given().count().lt(&values.len()).then(|| "#".to_owned()));
                vec![given().count().to_string().into()]
            }
            "#" => return None,
            key if open::is_open(key) => vec![self.shell.made_from(key)],
            key => match variable.position(key).and_then(|at| given().nth(at)) {
                Some(value) => vec![value.clone()],
                None if !may_have_more || !keys.is_empty() => Vec::new(),
                // What is open may be any number of words.
                None if !by_defaults => vec![open::optional(own).into()],
                None if given().count() < values.len() => return None,
                None if own == ARGUMENTS => Vec::new(),
                None => vec![open::variable(name).into()],
            },
        })
    }

    pub fn index(&mut self, name: &str, key: &Text) -> Text {
        let variable = self.way.scope.get(name);
        let has_names = variable.is_some_and(|variable| variable.is_associative);
        if has_names || key == "@" || key == "*" {
            key.clone()
        } else {
            self.sum(key)
        }
    }

    pub fn parameter(
        &mut self,
        parameter: &Parameter,
        splits: bool,
        fields: &mut Fields,
    ) -> Result<(), String> {
        let mut name = parameter.name.clone();
        let key = parameter
            .index
            .as_ref()
            .map(|word| self.text(word))
            .transpose()?;
        let index = key.map(|key| self.index(&name, &key).to_string());
        let is_a_list = name == "@" || index.as_deref() == Some("@");
        let is_whole = is_a_list || index.as_deref() == Some("*");
        let mut set = self.values(
            &name,
            if is_whole && parameter.form != Form::Value {
                Some("@")
            } else {
                index.as_deref()
            },
        );
        match (parameter.form, &set) {
            (Form::Value, _) => {}
            (Form::Length, _) => set = Some(vec![self.length(&name, set.take(), is_whole)]),
            (Form::Indirect, Some(_)) if is_whole => {
                let variable = self.way.scope.get(&name);
                let keys = variable.iter().flat_map(|variable| variable.keys());
                set = Some(keys.map(Text::from).collect());
            }
            (Form::Indirect, Some(values)) if !open::is_open(&values.concat()) => {
                let named = values.concat();
                let (other, index) = named.split_once('[').unwrap_or((&named, "0"));
                set = self.values(other, Some(index.trim_end_matches(']')));
                name = other.to_owned();
            }
            (Form::Indirect, _) => set = Some(vec![self.shell.made_from(&open::variable(&name))]),
        }
        let Some(values) = self.operated(parameter, &name, set, splits, fields)? else {
            return Ok(());
        };
        let bytes = values.iter().map(|value| value.len() + 1).sum::<usize>();
        self.bytes += bytes;
        self.shell.spend(bytes)?;
        LAUNCH_VARIABLE_BYTES.check(self.bytes)?;
        if values.is_empty() && !is_a_list {
            self.push(&Text::default(), splits, fields);
        }
        for (place, value) in values.iter().enumerate() {
            if place > 0 {
                fields.end();
            }
            self.push(value, splits, fields);
        }
        Ok(())
    }

    fn length(&mut self, name: &str, set: Option<Vec<Text>>, counts_items: bool) -> Text {
        let mut values = set.unwrap_or_else(|| vec![self.not_set(name)]);
        if self.shell.by_defaults
            && (!counts_items
                || values
                    .last()
                    .is_some_and(|last| are_from_outside(std::slice::from_ref(last))))
        {
            self.absent.insert(name.to_owned());
            values = values
                .iter()
                .map(|value| open::if_absent(value).into())
                .collect();
            values.pop_if(|last: &mut Text| last.is_empty());
        }
        // A value that branches disagree on may be any number of items.
        let is_open =
            |value: &Text| !counts_items && open::is_open(value) || open::whole(value).is_some();
        match values.iter().find(|value| is_open(value)) {
            Some(value) => self.shell.made_from(value),
            None if counts_items => values.len().to_string().into(),
            None => values.concat().chars().count().to_string().into(),
        }
    }

    fn not_set(&mut self, name: &str) -> Text {
        if name == "@" || name == "*" {
            open::optional(ARGUMENTS).into()
        } else if self.shell.by_defaults && !self.way.scope.refuses_unset {
            open::unset(name).into()
        } else {
            self.demanded(name)
        }
    }

    fn demanded(&mut self, name: &str) -> Text {
        self.shell.inputs.demanded.insert(name.to_owned());
        self.way.facts.applied(&open::variable(name).into())
    }

    /// Nothing where the operator's own word has gone to `fields` instead.
    fn operated(
        &mut self,
        parameter: &Parameter,
        name: &str,
        set: Option<Vec<Text>>,
        splits: bool,
        fields: &mut Fields,
    ) -> Result<Option<Vec<Text>>, String> {
        let Parameter { operator, word, .. } = parameter;
        let by_defaults = self.shell.by_defaults;
        let is_from_outside = set.as_deref().is_none_or(are_from_outside);
        let is_empty = set.as_ref().is_some_and(|values| {
            values.is_empty() || operator.starts_with(':') && values.concat().is_empty()
        });
        if is_from_outside
            || set
                .as_ref()
                .is_some_and(|values| values.concat().is_empty())
        {
            self.absent.insert(name.to_owned());
        }
        let sign = operator.strip_prefix(':').filter(|sign| !sign.is_empty());
        Ok(Some(match sign.unwrap_or(operator) {
            "-" | "=" if is_from_outside && is_blank(word) => vec![open::optional(name).into()],
            sign @ ("-" | "=") if is_from_outside || is_empty => {
                self.defaults
                    .extend(is_from_outside.then(|| name.to_owned()));
                if sign == "-" {
                    return self.word(word, splits, fields).map(|()| None);
                }
                let values = vec![self.text(word)?];
                self.way.scope.set(name, values.clone(), &self.defaults);
                values
            }
            "+" if is_from_outside && (by_defaults || !self.is_harmless(word)?) => {
                vec![open::optional(name).into()]
            }
            "+" if is_empty => Vec::new(),
            "+" => {
                self.note_the_switch(&set.unwrap_or_default().concat(), word)?;
                return self.word(word, splits, fields).map(|()| None);
            }
            "?" if by_defaults && (is_from_outside || is_empty) => {
                let values = vec![self.demanded(name)];
                if !is_an_argument(name) {
                    self.way.scope.set(name, values.clone(), &self.defaults);
                }
                values
            }
            "-" | "=" | "?" => set.unwrap_or_else(|| vec![self.not_set(name)]),
            "" if word.is_empty() => set.unwrap_or_else(|| vec![self.not_set(name)]),
            _ => {
                let values = set.unwrap_or_else(|| vec![self.not_set(name)]);
                self.edited(parameter, values)?
            }
        }))
    }

    /// The flags of `${SWITCH:+--flag}` are taken to be there, so an open switch has to be named.
    fn note_the_switch(&mut self, value: &str, word: &Word) -> Result<(), String> {
        let switch = open::whole(value).filter(|mark| mark.kind == Kind::Variable);
        let switch = switch.filter(|mark| !self.way.facts.rule_out(mark.name, ""));
        let is_only_flags = matches!(&word[..], [Part::Text(text, _)] if is_flag(text));
        if self.shell.by_defaults && switch.is_some() && is_only_flags && !self.is_harmless(word)? {
            self.way.scope.place.unread.insert(open::spelled(value));
        }
        Ok(())
    }

    /// Whether it is all the same if `${KEY:+--api-key $KEY}` or the like is there.
    fn is_harmless(&mut self, word: &Word) -> Result<bool, String> {
        // Only plain variables, or each level of nesting would be expanded twice.
        fn is_flat(part: &Part) -> bool {
            match part {
                Part::Quoted(inside) => inside.iter().all(is_flat),
                Part::Parameter(parameter) => parameter.word.is_empty(),
                other => matches!(other, Part::Text(..)),
            }
        }
        if !word.iter().all(is_flat) {
            return Ok(false);
        }
        let words = Vec::from_iter(self.text(word)?.split_whitespace().map(Into::into));
        Ok((self.shell.servers.are_harmless)(&words))
    }
}

/// An empty default, as in `${EXTRA:-""}`, leaves the whole value open.
fn is_blank(word: &Word) -> bool {
    word.iter().all(|part| match part {
        Part::Text(text, _) => text.trim().is_empty(),
        Part::Quoted(inside) => inside.is_empty(),
        _ => false,
    })
}
