//! Cuts a prompt file into its entries: lines of text, JSON objects, or the items of a JSON array.

use std::path::Path;

use serde_json::value::RawValue;

use super::entry::{Entry, within_entry};
use super::prompt::{Content, Prompt};
use crate::support::bounded::{JsonExtent, check_json};
use crate::support::limits::{PROMPT_BYTES, PROMPTS};
use crate::support::sniff;
use crate::support::text::BYTE_ORDER_MARK;

pub struct Parsed {
    pub prompts: Vec<Prompt>,
    pub has_conversations: bool,
}

pub fn is_json(name: &str, text: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    let is_named = |known: &&str| extension.eq_ignore_ascii_case(known);
    let mut marks = text.chars().filter(|c| !c.is_whitespace()).take(3);
    let begins_so = match marks.next() {
        Some('{') => marks.next() == Some('"'),
        Some('[') => marks.eq(['{', '"']),
        _ => false,
    };
    begins_so || ["jsonl", "ndjson", "json"].iter().any(is_named)
}

pub fn parse(text: &str, is_json: bool) -> Result<Parsed, String> {
    let other_format = if !is_json {
        sniff::certain(text.as_bytes())
    } else if text.trim().is_empty() || text.trim_start().starts_with('{') {
        None
    } else {
        sniff::likely(text.as_bytes())
    };
    if let Some(what) = other_format {
        return Err(what.to_owned());
    }
    let (unit, entries) = if !is_json {
        ("line", lines(text)?)
    } else if text.trim_start().starts_with('[') {
        ("item", items(text)?)
    } else {
        ("line", objects(text)?)
    };
    let mut prompts = Vec::new();
    let mut has_conversations = false;
    for (number, entry) in entries {
        let entry = read(entry, format!("line-{number}"), is_json);
        match entry.map_err(|cause| format!("{unit} {number}: {cause}"))? {
            Entry::Prompt(prompt) => prompts.push(prompt),
            Entry::Conversation(prompt) => {
                has_conversations = true;
                prompts.extend(prompt);
            }
        }
    }
    match (prompts.is_empty(), has_conversations) {
        (true, true) => Err("none of its conversations begins with a user's message".to_owned()),
        (true, false) => Err("it has no prompts".to_owned()),
        (false, _) => Ok(Parsed {
            prompts,
            has_conversations,
        }),
    }
}

fn read(entry: &str, id: String, is_json: bool) -> Result<Entry, String> {
    PROMPT_BYTES.check(entry.len())?;
    if is_json {
        check_json(entry)?;
        return Entry::parse(entry, id);
    }
    Ok(Entry::Prompt(Prompt {
        id,
        category: None,
        content: Content::user(entry),
        answer: None,
    }))
}

/// Files that were joined keep their byte-order marks.
fn is_padding(character: char) -> bool {
    character.is_whitespace() || BYTE_ORDER_MARK.contains(character)
}

fn lines(text: &str) -> Result<Vec<(usize, &str)>, String> {
    let numbered = (1..).zip(text.lines().map(|line| line.trim_matches(is_padding)));
    let filled = numbered.filter(|(_, line)| !line.is_empty());
    let lines: Vec<_> = filled.take(PROMPTS.most + 1).collect();
    PROMPTS.check(lines.len()).map(|()| lines)
}

/// Each by the line on which it starts. `jq` spreads one over several.
fn objects(text: &str) -> Result<Vec<(usize, &str)>, String> {
    let mut objects = Vec::new();
    let mut rest = text;
    let mut line = 1;
    let mut counted = 0;
    loop {
        rest = rest.trim_start_matches(is_padding);
        let start = text.len() - rest.len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let object = match values.next() {
            None => return Ok(objects),
            Some(Ok(object)) => object.get(),
            Some(Err(cause)) if cause.is_eof() => {
                return Err(format!("line {line}: it is cut short, or is not closed"));
            }
            Some(Err(_)) if !rest.starts_with('{') => {
                return Err(format!("line {line}: it is not a JSON object"));
            }
            Some(Err(cause)) => return Err(format!("line {line}: {}", within_entry(&cause))),
        };
        objects.push((line, object));
        PROMPTS.check(objects.len())?;
        rest = &rest[object.len()..];
    }
}

fn items(text: &str) -> Result<Vec<(usize, &str)>, String> {
    PROMPTS.check(JsonExtent::of(text.as_bytes()).items)?;
    let items: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|cause| sniff::instead_of_json(text.as_bytes(), &cause))?;
    Ok((1..).zip(items.into_iter().map(RawValue::get)).collect())
}
