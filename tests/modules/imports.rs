//! Which file uses which, by every path that it spells, followed through re-exports.

use std::collections::BTreeMap;
use std::fmt;

use crate::tokens::{is_word, tokens};

type Path = Vec<String>;

pub struct Import {
    pub from: Path,
    /// The module whose file defines the item.
    pub to: Path,
    item: Option<String>,
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} uses {}", self.from.join("::"), self.to.join("::"))?;
        self.item.iter().try_for_each(|item| write!(f, "::{item}"))
    }
}

#[derive(Default)]
struct Module {
    paths: Vec<Path>,
    /// What its `use` lines bring into scope, and so offer to others.
    names: BTreeMap<String, Path>,
}

#[derive(Default)]
struct Program(BTreeMap<Path, Module>);

/// `read` gives the text of a file under `src/`.
pub fn imports(read: &dyn Fn(&str) -> Option<String>) -> Vec<Import> {
    let mut program = Program::default();
    program.load(Vec::new(), &read("main.rs").unwrap(), read);
    let mut imports = Vec::new();
    for (from, module) in &program.0 {
        let found = module.paths.iter().filter_map(|p| program.find(from, p));
        for (to, item) in found.filter(|(to, _)| to != from) {
            let from = from.clone();
            imports.push(Import { from, to, item });
        }
    }
    imports
}

impl Program {
    fn load(&mut self, path: Path, source: &str, read: &dyn Fn(&str) -> Option<String>) {
        let mut module = Module::default();
        let tokens = tokens(source);
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            match rest {
                ["mod", name, ";", after @ ..] => {
                    let child = [&path[..], &[name.to_string()]].concat();
                    let stem = child.join("/");
                    let source = read(&format!("{stem}.rs")).or(read(&format!("{stem}/mod.rs")));
                    self.load(child, &source.expect(&stem), read);
                    rest = after;
                }
                ["use", after @ ..] => rest = module.read_tree(after, Vec::new(), true),
                [word, "::", ..] if is_word(word) => {
                    rest = module.read_tree(rest, Vec::new(), false);
                }
                _ => rest = &rest[1..],
            }
        }
        self.0.insert(path, module);
    }

    /// The module and item that `path` names in `scope`, unless it leads out of the program.
    fn find(&self, scope: &[String], path: &[String]) -> Option<(Path, Option<String>)> {
        let mut at = scope.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "self" => {}
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                _ if self.0.contains_key(&child) => at = child,
                _ => match self.0[&at].names.get(name) {
                    Some(used) => match self.find(&at, used)? {
                        (module, None) => at = module,
                        item => return Some(item),
                    },
                    _ => return (index > 0).then(|| (at, Some(name.clone()))),
                },
            }
        }
        Some((at, None))
    }
}

impl Module {
    /// Reads a path, with any braces, that goes on from `path`. Gives the tokens after it.
    fn read_tree<'a>(&mut self, tokens: &'a [&str], mut path: Path, is_use: bool) -> &'a [&'a str] {
        let (name, rest) = match tokens {
            ["{", inside @ ..] => {
                let mut rest = inside;
                while rest[0] != "}" {
                    rest = self.read_tree(rest, path.clone(), is_use);
                    rest = rest.strip_prefix(&[","]).unwrap_or(rest);
                }
                return &rest[1..];
            }
            [segment, "::", rest @ ..] if rest[0] != "<" => {
                path.push(segment.to_string());
                return self.read_tree(rest, path, is_use);
            }
            [_, "as", alias, rest @ ..] if is_use => (alias.to_string(), rest),
            ["self", rest @ ..] => (path[path.len() - 1].clone(), rest),
            _ => (tokens[0].to_owned(), &tokens[1..]),
        };
        path.push(tokens[0].to_owned());
        // `use log::log` and `use self::Item` give no new meaning to their names.
        if is_use && path.iter().find(|segment| *segment != "self") != Some(&name) {
            self.names.insert(name, path.clone());
        }
        self.paths.push(path);
        rest
    }
}
