//! What an engine's folder says of its launch lines. `launch/` reads and writes them with this.

use serde_json::{Map, Value};

use super::flags::Flags;
use super::reader::Stated;
use crate::deploy::Text;
use crate::pair::{Method, PairFile, TreeShape, TreeTable};

pub struct Launcher {
    /// Its commands as people type them, for a message.
    pub examples: &'static [&'static str],
    /// The flags that name a model, the target's first.
    pub model_flags: &'static [&'static str],
    /// The flag without which it never speculates. None if it can be given a draft as its model.
    pub speculation_flag: Option<&'static str>,
    /// Values that mean something to it, and so are no path even if a folder has that name.
    pub keywords: &'static [&'static str],
    /// Its variables that name a file which it loads, whatever the words of their names say.
    pub input_variables: &'static [&'static str],
    pub harmless: Harmless,
    pub pair_flags: PairFlags,
    /// The error says why the flags name no pair.
    pub named: fn(&Flags) -> Result<Named, String>,
    /// The words that start a pair, with these further flags. The error says why none do.
    pub command: fn(&Launch, &Flags) -> Result<Vec<String>, String>,
}

/// A word or a key that is written where the engine does not take it, and a sentence that says so.
pub type Misplaced = Option<(Text, String)>;

/// The words of a command, and the keys of its file.
pub type Split = (Vec<String>, Map<String, Value>);

/// The YAML file that holds the settings for which a command has no options.
pub struct OptionsFile {
    /// What a line that we write calls it.
    pub name: &'static str,
    /// Parts the words of `Launcher::command` into the real command and the file's keys.
    pub split: fn(&[String]) -> Split,
    pub misplaced: fn(unread_command: Option<&str>, typed: &[Text], keys: &[&Text]) -> Misplaced,
}

/// The names under which it is given each part of a pair, the usual one first. A key of a flag's
/// JSON follows a dot, and the word that has no flag has an empty name.
pub struct PairFlags {
    pub target: &'static [&'static str],
    pub revision: &'static [&'static str],
    /// Without this flag it does not speculate.
    pub method: &'static [&'static str],
    pub draft: &'static [&'static str],
    pub draft_revision: &'static [&'static str],
    pub steps: &'static [&'static str],
    pub topk: &'static [&'static str],
    pub draft_tokens: &'static [&'static str],
    /// These give the same length without the root, and a server may need them beside it.
    pub drafted_tokens: &'static [&'static str],
    pub method_name: fn(Method) -> String,
}

/// Settings that no verdict depends on. Each list has spaces between its items.
pub struct Harmless {
    /// Where it listens and what it logs. Each takes one value.
    pub flags: &'static str,
    pub switches: &'static str,
    pub variables: &'static str,
    /// These change what is served, but no rule reads them.
    pub unread_flags: &'static str,
    /// Each has the names of one setting, among the flags that no rule reads.
    pub aliases: &'static [&'static str],
}

/// What an engine's flags say of the pair.
pub struct Named {
    pub speculates: bool,
    /// Whether they name a method, be it one that we know or not.
    pub has_a_method: bool,
    pub target: Option<String>,
    pub revision: Option<String>,
    pub draft: Option<String>,
    pub draft_revision: Option<String>,
    pub method: Option<Method>,
    pub tree: TreeTable,
    /// The arguments that say none of this.
    pub rest: Vec<String>,
}

impl Named {
    /// The error says why the engine refuses the flags, or why they name no pair.
    pub fn of(stated: Stated, rest: Vec<String>) -> Result<Self, String> {
        if let Some((_, cause)) = stated.refusal {
            return Err(cause);
        }
        if let Some(name) = stated.method.as_ref().filter(|_| stated.is_draftless) {
            return Err(format!(
                "`{name}` uses no draft model, so there is no pair to audit"
            ));
        }
        let string = |text: &Option<Text>| text.as_ref().map(Text::to_string);
        Ok(Self {
            speculates: stated.switch.is_some(),
            has_a_method: stated.method.is_some(),
            target: string(&stated.target),
            revision: string(&stated.revision),
            draft: string(&stated.draft),
            draft_revision: string(&stated.draft_revision),
            method: stated.method.as_ref().and_then(|name| name.parse().ok()),
            tree: stated.tree_table(),
            rest,
        })
    }

    /// Gives `intent` the method and tree that it lacks, and says whether the two agree on the rest.
    pub fn fills(&self, intent: &mut PairFile) -> bool {
        fn merge<T: PartialEq + Copy>(own: &mut Option<T>, theirs: Option<T>) -> bool {
            *own = own.or(theirs);
            theirs.is_none() || *own == theirs
        }
        let agree = [
            merge(&mut intent.method, self.method),
            merge(&mut intent.tree.steps, self.tree.steps),
            merge(&mut intent.tree.topk, self.tree.topk),
            merge(&mut intent.tree.draft_tokens, self.tree.draft_tokens),
        ];
        !agree.contains(&false)
    }
}

/// A pair as an engine is to be given it.
#[derive(Clone)]
pub struct Launch {
    pub target: Served,
    pub speculation: Option<Speculation>,
    /// The engine's, where a flag's name depends on it.
    pub release: Option<String>,
}

/// A repository at a commit, or a folder.
#[derive(Clone)]
pub struct Served {
    pub name: String,
    pub commit: Option<String>,
}

#[derive(Clone)]
pub struct Speculation {
    pub method: Method,
    /// Absent for the MTP layer inside the target.
    pub draft: Option<Served>,
    pub tree: TreeShape,
}

/// A command that is being written.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(start: &[&str]) -> Self {
        Self(start.iter().map(|word| (*word).to_owned()).collect())
    }

    pub fn flag(&mut self, name: &str, value: impl ToString) {
        self.0.extend([name.to_owned(), value.to_string()]);
    }

    pub fn revision(&mut self, flag: &str, model: &Served) {
        if let Some(commit) = &model.commit {
            self.flag(flag, commit);
        }
    }

    pub fn and(self, rest: Vec<String>) -> Vec<String> {
        [self.0, rest].concat()
    }
}
