//! The edits that might make one change to one process, the best first.

use serde_json::{Value, json};

use super::change::{Change, Name};
use super::view::{Process, as_json};
use crate::deploy::edit::{self, Edit, entries, value, variables, words};
use crate::deploy::{Pin, Text, is_flag};
use crate::engine::flags::Flag;
use crate::finding::{Label, Side};

const NOT_WRITTEN: &str = "its value is worked out, or is given from outside the files";

/// `start` is where the server is started. The error says why no edit is worth trying.
pub fn edits(process: &Process, start: &Label, change: &Change) -> Result<Vec<Edit>, String> {
    let values = change.values.as_deref();
    let is_a_key = matches!(&change.name, Name::Flag(name) if name.contains('.'));
    let is_safe = |word: &String| edit::can_be_written(word);
    let is_a_name = match &change.name {
        Name::Flag(name) | Name::Variable(name) => name.is_empty() || edit::is_plain(name),
        _ => true,
    };
    if !is_a_name || !values.unwrap_or_default().iter().all(is_safe) {
        return Err("it has signs that a shell or a template could take for its own".to_owned());
    }
    let new = values.and_then(<[_]>::first).map(String::as_str);
    match (&change.name, process.value(&change.name), new) {
        (Name::Flag(name), ..) if is_a_key => process.key(name, new.map(as_json), &change.order),
        (Name::Flag(name), ..) => process.flag(name, values, &change.order),
        (Name::Image, Some(old), Some(new)) if keeps_the_digest(&old, new) => {
            Err("the image has a digest, which decides what runs whatever its tag says".to_owned())
        }
        (_, Some(old), Some(new)) => replaced(&old, new),
        (Name::Variable(name), Some(old), None) => Ok(variables::remove(name, &old, start)),
        (Name::Variable(name), None, Some(new)) => {
            let environment = &process.spec.place.environment;
            Ok(variables::add(environment, start, (name, new)))
        }
        (Name::DownloadRevision(side), None, Some(new)) => Ok(process.pinned(*side, new)),
        _ => Ok(Vec::new()),
    }
}

fn keeps_the_digest(old: &str, new: &str) -> bool {
    let digest = old.split_once('@').map(|(_, digest)| digest);
    digest.is_some_and(|digest| new.ends_with(digest))
}

fn replaced(old: &Text, new: &str) -> Result<Vec<Edit>, String> {
    let edits = value::replace(old, new);
    let is_written = old.pieces().iter().map(|p| p.in_text.len()).sum::<usize>() == old.len();
    if edits.is_empty() && !is_written {
        return Err(NOT_WRITTEN.to_owned());
    }
    Ok(edits)
}

/// Where `name` goes among the names that are `present`, if `order` says.
fn place_of(name: &str, present: &[String], order: &[String]) -> Option<usize> {
    let (earlier, later) = order.split_at(order.iter().position(|own| own == name)?);
    let at = |name: &String| present.iter().rposition(|own| own == name);
    let after = earlier.iter().rev().find_map(at).map(|at| at + 1);
    after.or_else(|| later.iter().find_map(at))
}

fn begin_together(one: &Text, other: &Text) -> bool {
    let start = |text: &Text| {
        let piece = text.pieces().first();
        piece.map(|piece| (piece.document.title.clone(), piece.span().start))
    };
    start(one).is_some() && start(one) == start(other)
}

/// As an engine's YAML file has the values of a flag.
fn in_yaml(values: &[String]) -> Value {
    match values {
        [] => true.into(),
        [one] => as_json(one),
        several => several.iter().map(|one| as_json(one)).collect(),
    }
}

impl Process<'_> {
    /// The last that is given, since that one counts.
    fn given(&self, is_named: impl Fn(&str) -> bool) -> Option<&Flag> {
        let mut flags = self.reading.flags.given.iter();
        flags.rfind(|flag| is_named(&flag.name))
    }

    /// The key that gives `flag` in the engine's YAML file.
    fn yaml_key(&self, flag: &Flag) -> Option<&Text> {
        let gives_it = |key: &&Text| match flag.typed.pieces() {
            [] => {
                let name = flag.typed.strip_prefix("--").unwrap_or_default();
                [Some(name), name.strip_prefix("no-")].contains(&Some(key))
            }
            _ => begin_together(key, &flag.typed),
        };
        self.reading.yaml_keys().into_iter().find(gives_it)
    }

    /// Its words on the command line.
    fn words_of(&self, flag: &Flag) -> Option<&[Text]> {
        let argv = &self.spec.argv;
        let at = argv
            .iter()
            .rposition(|word| begin_together(word, &flag.typed))?;
        let words = flag.values.len() + usize::from(argv[at] == flag.typed);
        argv.get(at..at + words)
    }

    fn flag(
        &self,
        name: &str,
        new: Option<&[String]>,
        order: &[String],
    ) -> Result<Vec<Edit>, String> {
        let Some(new) = new else {
            let flag = self.given(|own| own.split('.').next() == Some(name));
            return Ok(flag.map_or_else(Vec::new, |flag| self.removed(flag)));
        };
        match (
            self.given(|own| own == name),
            &self.reading.flags.positional[..],
            new,
        ) {
            (None, [model], [new]) if name.is_empty() => replaced(model, new),
            _ if name.is_empty() => Ok(Vec::new()),
            (None, ..) => Ok(self.added(name, new, order)),
            (Some(flag), ..) => self.changed(flag, new),
        }
    }

    fn removed(&self, flag: &Flag) -> Vec<Edit> {
        match self.yaml_key(flag) {
            Some(key) => entries::remove(key),
            None => self.words_of(flag).map_or_else(Vec::new, words::remove),
        }
    }

    fn changed(&self, flag: &Flag, new: &[String]) -> Result<Vec<Edit>, String> {
        match (&flag.values[..], new, self.yaml_key(flag)) {
            ([old], [new], key) if key.is_none() || !as_json(old).is_object() => replaced(old, new),
            (.., Some(key)) => Ok(Vec::from_iter(entries::rewrite(key, &in_yaml(new)))),
            _ => {
                let words = self.words_of(flag);
                Ok(words.map_or_else(Vec::new, |words| words::rewrite(words, new)))
            }
        }
    }

    /// On the line or in the engine's YAML file, whichever has the flags that it belongs with.
    fn added(&self, name: &str, values: &[String], order: &[String]) -> Vec<Edit> {
        let name_at = |text: &Text| {
            let mut flags = self.reading.flags.given.iter();
            let flag = flags.find(|flag| begin_together(text, &flag.typed));
            flag.map(|flag| flag.name.clone())
        };
        let argv = &self.spec.argv;
        // Each word goes by the name of its flag, and the model by none.
        let mut of_the_line: Vec<String> = Vec::new();
        for word in argv {
            let is_the_model = self.reading.flags.positional.contains(word);
            let own = name_at(word).or(is_the_model.then(String::new));
            let flag = of_the_line.last().filter(|_| !is_flag(word));
            of_the_line.push(own.or(flag.cloned()).unwrap_or_else(|| word.to_string()));
        }
        let keys = self.reading.yaml_keys();
        let of_the_file = keys
            .iter()
            .map(|key| name_at(key).unwrap_or(key.to_string()));
        let in_the_file = place_of(name, &Vec::from_iter(of_the_file), order);
        let on_the_line = place_of(name, &of_the_line, order);

        let mut edits = [
            words::add(argv, on_the_line.unwrap_or(argv.len()), name, values),
            name.strip_prefix("--").map_or_else(Vec::new, |key| {
                let at = in_the_file.unwrap_or(keys.len());
                entries::add(&keys, at, key, &in_yaml(values))
            }),
        ];
        if on_the_line.is_none() {
            edits.reverse();
        }
        edits.concat()
    }

    fn key(&self, name: &str, new: Option<Value>, order: &[String]) -> Result<Vec<Edit>, String> {
        let (flag, key) = name.split_once('.').unwrap_or_default();
        let flags = &self.reading.flags;
        if !flags.dotted_keys(flag).is_empty() {
            let word = new.map(|new| [new.as_str().map_or(new.to_string(), str::to_owned)]);
            let given = self.given(|own| own.replace('-', "_") == name.replace('-', "_"));
            return match (given, word) {
                (Some(given), Some(word)) => self.changed(given, &word),
                (None, Some(word)) => Ok(self.added(name, &word, order)),
                (given, None) => Ok(given.map_or_else(Vec::new, |given| self.removed(given))),
            };
        }
        let all = flags.keys(flag);
        match (all.iter().find(|(own, _)| own == key), new) {
            (Some(_), None) if all.len() == 1 => self.flag(flag, None, order),
            (entry, None) => Ok(entry.map_or_else(Vec::new, |(key, _)| entries::remove(key))),
            (Some((key, old)), Some(new)) => {
                let word = new.as_str().map_or(new.to_string(), str::to_owned);
                let is_of_its_type = |_: &&Text| {
                    let was = flags.object(flag).remove(key.as_str()).unwrap_or_default();
                    was.is_string() == new.is_string() && !new.is_object() && !new.is_array()
                };
                match old.text().filter(is_of_its_type) {
                    Some(old) => replaced(old, &word),
                    None => Ok(Vec::from_iter(entries::rewrite(key, &new))),
                }
            }
            (None, Some(new)) if all.is_empty() => {
                self.flag(flag, Some(&[json!({ key: new }).to_string()]), order)
            }
            (None, Some(new)) => {
                let keys = Vec::from_iter(all.iter().map(|(key, _)| key));
                let present = Vec::from_iter(keys.iter().map(|key| format!("{flag}.{key}")));
                let at = place_of(name, &present, order).unwrap_or(keys.len());
                Ok(entries::add(&keys, at, key, &new))
            }
        }
    }

    /// Gives a revision to a download that has none.
    fn pinned(&self, side: Side, revision: &str) -> Vec<Edit> {
        let Some(download) = self.download(side) else {
            return Vec::new();
        };
        let repository = &download.repository;
        match download.pin {
            Pin::After(sign) => {
                value::replace(repository, &format!("{repository}{sign}{revision}"))
            }
            Pin::Flag(flag) => {
                let at = download.words.iter().position(|word| is_flag(word));
                let at = at.unwrap_or(download.words.len());
                words::add(&download.words, at, flag, &[revision.to_owned()])
            }
            Pin::Path | Pin::None => Vec::new(),
        }
    }
}
