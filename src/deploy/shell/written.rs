//! The text of a script that could reach a program, in any of its branches and functions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::expand::is_an_assignment;
use super::syntax::{self, Node, Part, Redirections, Simple, Word};
use crate::deploy::program::Servers;
use crate::deploy::text::Text;
use crate::deploy::word::program_of;
use crate::support::limits::SCRIPT_BYTES;

const PRINTERS: &str = "echo printf cat tee jq logger log info warn error die fail say usage";
/// They only look at their arguments.
const READERS: &str = ": [ test grep egrep fgrep rg pgrep pkill killall sed awk ps head tail cut \
    tr wc date exit return shift true false";
const DECLARATIONS: &str = "export local readonly declare typeset read mapfile set";

/// One simple command.
pub struct Written {
    /// With those of its defaults, arrays and here-documents.
    pub literals: Vec<Text>,
    /// It is no assignment, no function of the script's and no server, and writes no file.
    pub is_an_unknown_program: bool,
}

pub fn written(script: &Text, servers: &Servers) -> Result<Vec<Written>, String> {
    SCRIPT_BYTES.check(script.len())?;
    let mut walk = Walk {
        servers,
        functions: BTreeMap::new(),
        unheard: BTreeMap::new(),
        found: Vec::new(),
        programs: 0,
    };
    walk.script(&syntax::parse(script)?, false);
    Ok(walk.found)
}

struct Walk<'a> {
    servers: &'a Servers,
    /// Each with whether it only prints.
    functions: BTreeMap<String, bool>,
    /// Those whose output nothing has read so far.
    unheard: BTreeMap<String, Rc<Node>>,
    found: Vec<Written>,
    /// How many commands so far do more than print, look or declare.
    programs: usize,
}

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

fn name_of(simple: &Simple) -> Option<&str> {
    let mut words = simple.words.iter().filter(|word| !is_an_assignment(word));
    let name = |word| match Vec::as_slice(word) {
        [Part::Text(name, _)] => program_of(name),
        _ => "",
    };
    words.by_ref().map(name).find(|name| *name != "sudo")
}

fn writes_a_file(to: &Redirections) -> bool {
    let is_a_device =
        |file: &Word| matches!(&file[..], [Part::Text(path, _)] if path.starts_with("/dev/"));
    let mut files = to
        .outputs
        .iter()
        .filter(|output| output.is_standard)
        .flat_map(|output| &output.file);
    files.any(|file| !is_a_device(file))
}

impl Walk<'_> {
    /// `is_read` says whether what it prints goes anywhere but to the terminal.
    fn script(&mut self, script: &[Node], is_read: bool) {
        script.iter().for_each(|node| self.node(node, is_read));
    }

    fn node(&mut self, node: &Node, is_read: bool) {
        match node {
            Node::Simple(simple) => self.simple(simple, is_read),
            Node::Test(_) => {}
            Node::Chain(first, rest) => {
                self.node(first, is_read);
                rest.iter().for_each(|(_, node)| self.node(node, is_read));
            }
            Node::Not(inner) => self.node(inner, is_read),
            Node::Pipeline(parts) => {
                let only_looks = |node: &Node| {
                    let Node::Simple(simple) = node else {
                        return false;
                    };
                    name_of(simple).is_some_and(|name| has(READERS, name) || has(PRINTERS, name))
                        && !writes_a_file(&simple.redirections)
                };
                // A here-document goes through `tee` to its file, where a message goes to a log.
                let is_a_document =
                    matches!(&parts[0], Node::Simple(first) if name_of(first) == Some("cat"));
                self.script(
                    parts,
                    is_read || is_a_document || !parts[1..].iter().all(only_looks),
                );
            }
            Node::Group(script) | Node::Subshell(script) => self.script(script, is_read),
            Node::Redirected(inner, to) => self.node(inner, is_read || writes_a_file(to)),
            Node::If(arms, otherwise) => {
                for (condition, body) in arms {
                    self.script(condition, is_read);
                    self.script(body, is_read);
                }
                self.script(otherwise, is_read);
            }
            Node::Case(_, arms) => arms.iter().for_each(|(_, body)| self.script(body, is_read)),
            Node::For(_, items, body) => {
                self.note(items, false);
                self.script(body, is_read);
            }
            Node::While(condition, body, _) => {
                self.script(condition, is_read);
                self.script(body, is_read);
            }
            Node::Function(name, body) => {
                let before = self.programs;
                self.node(body, false);
                self.functions.insert(name.clone(), self.programs == before);
                self.unheard.insert(name.clone(), Rc::clone(body));
            }
        }
    }

    fn simple(&mut self, simple: &Simple, is_read: bool) {
        let name = name_of(simple).unwrap_or("declare");
        let function = self.functions.get(name).copied();
        let prints = function.unwrap_or(has(PRINTERS, name));
        if is_read && let Some(body) = self.unheard.remove(name) {
            // Not the functions that it calls in turn, of which there may be any number.
            let later = std::mem::take(&mut self.unheard);
            self.node(&body, true);
            self.unheard = later;
        }
        let is_read = is_read || name == "tee";
        let items = simple.arrays.iter().flat_map(|(_, items)| items);
        let words = simple
            .words
            .iter()
            .chain(items)
            .chain(&simple.redirections.input);
        if has(READERS, name) && name != ":"
            || prints && !is_read && !writes_a_file(&simple.redirections)
        {
            return;
        }
        let is_known = prints || function.is_some() || has(DECLARATIONS, name) || name == ":";
        self.programs +=
            usize::from(!prints && !has(DECLARATIONS, name) || !simple.arrays.is_empty());
        self.note(words, !is_known);
    }

    fn note<'a>(&mut self, words: impl IntoIterator<Item = &'a Word>, is_a_program: bool) {
        let mut literals = Vec::new();
        words
            .into_iter()
            .for_each(|word| self.word(word, &mut literals));
        let is_an_unknown_program = is_a_program && !self.servers.are_named_in(&literals.join(" "));
        self.found.push(Written {
            literals,
            is_an_unknown_program,
        });
    }

    fn word(&mut self, word: &Word, literals: &mut Vec<Text>) {
        for part in word {
            match part {
                Part::Text(text, _) => literals.push(text.clone()),
                Part::Quoted(inside) => self.word(inside, literals),
                Part::Parameter(parameter) if parameter.operator.ends_with(['-', '=', '+']) => {
                    self.word(&parameter.word, literals);
                }
                Part::Command(script) | Part::Process(script) => self.script(script, true),
                Part::Parameter(_) | Part::Arithmetic(_) => {}
            }
        }
    }
}
