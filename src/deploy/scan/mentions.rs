//! The places where a file switches speculation on. Each must turn out to be a part of some server.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::words::Words;
use crate::deploy::data::Node;
use crate::deploy::form::Input;
use crate::deploy::program::Servers;
use crate::deploy::shell;
use crate::deploy::text::Text;
use crate::finding::Label;

/// What is said under these keys starts nothing. Nor does a macro, until it is used.
const ASIDE: [&str; 2] = ["macros", "openAPIV3Schema"];
const OFF: [&str; 7] = ["", "false", "none", "off", "no", "0", "{}"];

/// How charts, operators and launchers name the setting that they turn into an engine's flags.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)^(enable[-_]?)?speculati(on|ve)([-_]?(decod(e|ing)|config|tokens|method))?$")
        .expect("the pattern is a constant")
});

/// What follows the name of a setting that has no value, in a file of variables or in code.
static UNSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\w*["']?\s*(=|[=:]\s*(None|null|""|'')\W*)$"#)
        .expect("the pattern is a constant")
});

/// The length of one, with what stands on both sides of it.
const SHORT_FLAG: usize = 5;

pub struct Mention {
    pub at: Label,
    /// It has been read if a server has any part of these.
    pub extent: Vec<Text>,
}

pub struct Marks<'a> {
    servers: &'a Servers,
    pub words: Words,
}

impl<'a> Marks<'a> {
    pub fn of(servers: &'a Servers) -> Self {
        let marks = servers.programs.iter().flat_map(|program| program.marks);
        let words = Words::new(marks.copied());
        Self { servers, words }
    }

    pub fn in_file(&self, input: &Input) -> Vec<Mention> {
        let mut mentions = Vec::new();
        if input.is_data() {
            for document in &input.parsed().documents {
                mentions.extend(self.in_document(document));
            }
            for (text, _) in &input.parsed().broken {
                mentions.extend(self.in_lines(text));
            }
        } else if input.is_a_script() {
            mentions = self.in_script(&input.text);
        } else if input.has_extension(&["py"]) {
            mentions = self.in_lines(&without_docstrings(&input.text));
        } else {
            mentions = self.in_lines(&input.text);
        }
        // Other programs have short flags of the same names.
        let names = self.servers.programs.iter().map(|program| program.package);
        let engines = Words::new(names.chain([".gguf"]));
        if engines.find(input.text.as_str()).is_none() && !self.servers.are_named_in(&input.text) {
            mentions.retain(|mention| mention.at.span.len() > SHORT_FLAG);
        }
        mentions
    }

    /// A mark may have spaces around it, which the ends of `text` stand for.
    fn find(&self, text: &str) -> Option<Range<usize>> {
        let found = self.words.find(format!(" {text} "))?;
        Some(found.start.max(1) - 1..text.len().min(found.end - 1))
    }

    fn mention(&self, text: &Text, extent: &[Text]) -> Option<Mention> {
        let at = text.slice(self.find(text)?).label(HERE)?;
        let extent = extent.to_vec();
        Some(Mention { at, extent })
    }

    /// The first, in a text of which we know only its comments.
    fn in_lines(&self, text: &Text) -> Vec<Mention> {
        let is_a_comment = |line: &&str| ["#", "//", ";"].iter().any(|c| line.starts_with(c));
        let lines = text.lines().map(str::trim_start);
        let mut code = lines
            .filter(|line| !is_a_comment(line))
            .filter_map(|line| line.split(" #").next())
            .map(str::trim_end);
        let is_on = |line: &str| {
            self.find(line)
                .is_some_and(|at| !UNSET.is_match(&line[at.end..]))
        };
        let first = code.find(|line| is_on(line));
        let whole = std::slice::from_ref(text);
        Vec::from_iter(first.and_then(|line| self.mention(&text.part(line), whole)))
    }

    /// A branch that the defaults do not take is no part of the server, and yet it has been read.
    fn in_script(&self, script: &Text) -> Vec<Mention> {
        if self.find(script).is_none() {
            return Vec::new();
        }
        let Ok(commands) = shell::written(script, self.servers) else {
            return self.in_lines(script);
        };
        let (unknown, known): (Vec<_>, Vec<_>) = commands
            .iter()
            .partition(|command| command.is_an_unknown_program);
        let first = |words: &[Text], extent: &[Text]| {
            words.iter().find_map(|word| self.mention(word, extent))
        };
        let whole = std::slice::from_ref(script);
        let of_the_script = known.iter().find_map(|one| first(&one.literals, whole));
        let own = unknown
            .iter()
            .filter_map(|one| first(&one.literals, &one.literals));
        own.chain(of_the_script).collect()
    }

    fn in_document(&self, document: &Node) -> Vec<Mention> {
        let mut mentions = Vec::new();
        self.in_node(document, &mut mentions);
        // Its other keys are settings that are kept for later.
        if document.text_at("kind").is_some_and(|k| k == "ConfigMap") {
            mentions.truncate(1);
            for mention in &mut mentions {
                mention.extent = document.values();
            }
        }
        mentions
    }

    fn in_node(&self, node: &Node, mentions: &mut Vec<Mention>) {
        let strings = Vec::from_iter(node.items().iter().chain([node]).filter_map(Node::text));
        let first = strings.iter().find_map(|text| self.in_string(text));
        mentions.extend(first.map(|at| Mention {
            at,
            extent: strings.into_iter().cloned().collect(),
        }));
        for item in node.items().iter().filter(|item| item.text().is_none()) {
            self.in_node(item, mentions);
        }
        // A variable, as Kubernetes lists them.
        let variable = node.text_at("name").zip(node.get("value"));
        let entries = node.entries().iter().map(|(key, value)| (key, value));
        for (key, value) in variable.into_iter().chain(entries) {
            if ASIDE.contains(&key.as_str()) || key.starts_with("x-") || Node::is_prose(key) {
                continue;
            }
            if self.words.find(key.as_str()).is_none() && !SETTING.is_match(key) {
                self.in_node(value, mentions);
            } else if let Some(at) = key.label(HERE).filter(|_| !is_off(value)) {
                let extent = value.values();
                mentions.push(Mention { at, extent });
            }
        }
    }

    fn in_string(&self, text: &Text) -> Option<Label> {
        let is_one_word = !text.contains(char::is_whitespace);
        match text.split_once('=') {
            Some((_, value)) if is_one_word && OFF.contains(&value) => None,
            // The name of a file, or of a variable that is taken from elsewhere.
            None if is_one_word && !text.starts_with('-') => None,
            _ => Some(self.in_script(text).into_iter().next()?.at),
        }
    }
}

const HERE: &str = "switched on here";

fn is_off(value: &Node) -> bool {
    let is_a_no = |text: &Text| OFF.iter().any(|off| text.eq_ignore_ascii_case(off));
    match value.text_at("enabled") {
        Some(switch) => is_a_no(switch),
        None => value.values().iter().all(is_a_no),
    }
}

/// A string that stands as a statement is documentation. Any other may be a command.
fn without_docstrings(source: &Text) -> Text {
    static DOCSTRING: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"(\A(\s*#.*\n)*|:\n)\s*r?";
        Regex::new(&format!(r#"{before}("""(?s:.*?)"""|'''(?s:.*?)''')"#))
            .expect("the pattern is a constant")
    });
    let code = Vec::from_iter(DOCSTRING.split(source).map(|part| source.part(part)));
    Text::joined(&code, "\n")
}
