//! An engine's YAML file, as the flags that the engine makes of it.

use serde_json::Value;

use crate::deploy::data::{self, Node};
use crate::deploy::{Place, Text, is_flag, is_yaml, open};
use crate::engine::flags::Flags;
use crate::engine::presets::Presets;
use crate::engine::reader::ConfigFile;

/// The YAML file that a server is given.
#[derive(Clone, Debug)]
pub struct Config {
    pub flag: Text,
    pub path: Text,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Read(Node),
    /// It cannot be opened here, or depends on what is open.
    Unread,
    /// With the reason for which the engine refuses it.
    Refused(String),
}

/// The arguments with the file's flags in place of its name. They come first, so that the line's
/// own win.
pub fn written_out(
    rules: &ConfigFile,
    arguments: &[Text],
    place: &Place,
) -> Option<(Config, Vec<Text>)> {
    let is_the_flag = |word: &Text| {
        let name = word.split('=').next().unwrap_or(word);
        rules.flags.contains(&&*name.replace('_', "-"))
    };
    let at = arguments.iter().position(is_the_flag)?;
    let word = &arguments[at];
    let (flag, path, end) = match word.split_once('=') {
        Some((flag, path)) => (word.part(flag), word.part(path), at + 1),
        None => (word.clone(), arguments.get(at + 1)?.clone(), at + 2),
    };
    let is_seen = !rules.is_strict || end == at + 2;
    let content = match place.read(&place.nearby(&path)).filter(|_| is_seen) {
        None => Content::Unread,
        Some(_) if rules.is_strict && !is_yaml(&path) => Content::Refused(format!(
            "{flag} takes only a .yaml or .yml file, and not {path}"
        )),
        Some(text) => content(&path, &text),
    };
    let mut all = arguments.to_vec();
    if let Content::Read(root) = &content {
        all.drain(at..end);
        let first = all.iter().take_while(|word| !is_flag(word)).count();
        let entries = root.entries().iter();
        let flags = entries.flat_map(|(key, value)| flag_of(rules, key, value));
        all.splice(first..first, flags);
    }
    let config = Config {
        flag,
        path,
        content,
    };
    Some((config, all))
}

/// A router whose file is sound and can be read is replaced by its servers, so this one's is not.
pub fn of_a_router(presets: &Presets, flags: &Flags, place: &Place) -> Option<Config> {
    let (flag, path) = (presets.file)(flags)?;
    let text = place.read(&place.nearby(path));
    let refusal = text.and_then(|text| (presets.servers)(flags, &text).err());
    Some(Config {
        flag: flag.into(),
        path: path.clone(),
        content: refusal.map_or(Content::Unread, Content::Refused),
    })
}

fn content(path: &str, text: &Text) -> Content {
    let table = |documents: Vec<Node>| match &documents[..] {
        [] => Ok(Node::Map([].into())),
        [root] if root.is_null() || matches!(root, Node::Map(_)) => Ok(root.clone()),
        _ => Err("it is not one mapping".to_owned()),
    };
    match data::yaml::documents(text).and_then(table) {
        Ok(root) => Content::Read(root),
        // What a script wrote from its open values need not be YAML yet.
        Err(_) if open::is_open(text) => Content::Unread,
        Err(cause) => Content::Refused(format!("{path} is not a YAML table of flags: {cause}")),
    }
}

fn flag_of(rules: &ConfigFile, key: &Text, value: &Node) -> Vec<Text> {
    let word = |node: &Node| match node {
        _ if node.is_null() => "None".into(),
        Node::Plain(text) | Node::String(text) => text.clone(),
        nested => json(nested),
    };
    let name = Text::joined([&"--".into(), key], "");
    match (value, switch(value)) {
        (_, Some(true)) => vec![name],
        (_, Some(false)) => Vec::from_iter((rules.switched_off)(key).map(Text::from)),
        (Node::List(items), _) if items.is_empty() => Vec::new(),
        (Node::List(items), _) => [name].into_iter().chain(items.iter().map(word)).collect(),
        _ => vec![name, word(value)],
    }
}

/// The engines read YAML 1.1, in which `yes` and `off` are switches too.
fn switch(node: &Node) -> Option<bool> {
    let Node::Plain(text) = node else {
        return None;
    };
    match &*text.to_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Its keys and values keep their places.
fn json(node: &Node) -> Text {
    let entry = |(key, value): &(Text, Node)| Text::joined([&quoted(key), &json(value)], ":");
    let (parts, [start, end]): (Vec<Text>, _) = match (node, switch(node)) {
        _ if node.is_null() => return "null".into(),
        (Node::Plain(text), Some(on)) if *text == *on.to_string() => return text.clone(),
        (_, Some(on)) => return on.to_string().into(),
        (Node::Plain(text), _) if text.parse::<serde_json::Number>().is_ok() => {
            return text.clone();
        }
        (Node::Plain(text) | Node::String(text), _) => return quoted(text),
        (Node::List(items), _) => (items.iter().map(json).collect(), ["[", "]"]),
        (Node::Map(entries), _) => (entries.iter().map(entry).collect(), ["{", "}"]),
    };
    Text::joined([&start.into(), &Text::joined(&parts, ","), &end.into()], "")
}

fn quoted(text: &Text) -> Text {
    let mut quoted = Text::from("\"");
    let mut from = 0;
    for (at, special) in text.match_indices(|c: char| c < ' ' || c == '"' || c == '\\') {
        quoted.push_slice(text, from..at);
        let escaped = Value::from(special).to_string();
        quoted.push_str(&escaped[1..escaped.len() - 1]);
        from = at + special.len();
    }
    quoted.push_slice(text, from..text.len());
    quoted.push_str("\"");
    quoted
}
