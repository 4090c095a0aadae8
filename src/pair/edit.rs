//! Changes a pair file's values, and leaves its comments and layout as they are.

use std::path::Path;

use toml_edit::{ArrayOfTables, DocumentMut, Item, RawString, Table, TableLike, Value};

use super::PairFile;
use crate::error::{Error, Result};
use crate::support::limits::PAIR_FILE_BYTES;
use crate::support::text::{self, BYTE_ORDER_MARK};

/// The text of `file`, which holds `bytes`, with the settings of `wanted`.
pub fn rewrite(file: &Path, bytes: &[u8], wanted: &PairFile) -> Result<Vec<u8>> {
    let present = PairFile::parse(file, bytes)?;
    if present == *wanted {
        return Ok(bytes.to_vec());
    }
    let source = text::decode(bytes).unwrap_or_default();
    let mut document = parse(&source);
    let was = parse(&fresh(&present));
    let is = parse(&fresh(wanted));
    merge(document.as_table_mut(), was.as_table(), is.as_table());

    let mut edited = document.to_string();
    // Making room must not cost the user's comments.
    PAIR_FILE_BYTES.check(edited.len()).map_err(|cause| {
        Error::input(format!(
            "{} cannot take this change: {cause}",
            file.display()
        ))
    })?;
    // The values matter more than the layout, should an odd one defeat the merge.
    if PairFile::parse(file, edited.as_bytes()).ok().as_ref() != Some(wanted) {
        edited = fresh(wanted);
    }
    // The comments that open the file belong to no table, though the first one may have gone.
    let opening = source
        .split_inclusive('\n')
        .take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let opening: String = opening.collect();
    if !edited.contains(opening.trim()) {
        edited = format!("{opening}{}", edited.trim_start());
    }
    if bytes.windows(2).any(|pair| pair == b"\r\n") {
        edited = edited.replace('\n', "\r\n");
    }
    if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        edited.insert_str(0, BYTE_ORDER_MARK);
    }
    Ok(edited.into_bytes())
}

/// The settings in our own layout.
pub fn fresh(settings: &PairFile) -> String {
    toml::to_string(settings).expect("a pair file is a table with string keys")
}

fn parse(text: &str) -> DocumentMut {
    text.parse().unwrap_or_default()
}

/// `was` and `is` are in our own layout, so their items can be compared as text.
fn merge(own: &mut dyn TableLike, was: &dyn TableLike, is: &dyn TableLike) {
    let gone = was.iter().filter(|(key, _)| !is.contains_key(key));
    // The comments of a key that gives way to another, as `repo` to `path`, go above that one.
    let mut orphaned = String::new();
    for (key, _) in gone {
        if let Some((key, Item::Value(value))) = own.get_key_value(key) {
            let around = [key.leaf_decor().prefix(), value.decor().suffix()];
            let lines = around
                .into_iter()
                .flatten()
                .filter_map(RawString::as_str)
                .flat_map(str::lines);
            orphaned.extend(
                lines
                    .filter(|line| line.contains('#'))
                    .map(|line| format!("{}\n", line.trim())),
            );
        }
        own.remove(key);
    }
    for (key, new) in is.iter() {
        let old = was.get(key);
        if old.is_some_and(|old| flat(old) == flat(new)) {
            continue;
        }
        match (own.get_mut(key), old) {
            (Some(item), old) => update(item, old, new),
            (None, _) => {
                own.insert(key, placed_last(new));
                if let Some(mut key) = own
                    .key_mut(key)
                    .filter(|_| new.is_value() && !orphaned.is_empty())
                {
                    key.leaf_decor_mut()
                        .set_prefix(std::mem::take(&mut orphaned));
                }
            }
        }
    }
}

fn update(item: &mut Item, old: Option<&Item>, new: &Item) {
    let empty = Table::new();
    match (item, new) {
        (item, Item::Table(new)) if item.is_table_like() => {
            let old = old.and_then(Item::as_table).unwrap_or(&empty);
            if let Some(own) = item.as_table_like_mut() {
                merge(own, old, new);
            }
        }
        (Item::ArrayOfTables(own), Item::ArrayOfTables(new)) => {
            let old = old.and_then(Item::as_array_of_tables);
            *own = keeping_entries(own, old.unwrap_or(&ArrayOfTables::new()), new);
        }
        (Item::Value(own), new) => {
            if let Ok(mut value) = new.clone().into_value() {
                keep_elements(own, &mut value);
                *value.decor_mut() = own.decor().clone();
                *own = value;
            }
        }
        (item, new) => *item = placed_last(new),
    }
}

/// Each entry that stays keeps its comments.
fn keeping_entries(own: &ArrayOfTables, was: &ArrayOfTables, is: &ArrayOfTables) -> ArrayOfTables {
    let entry = |new: &Table| {
        let index = was
            .iter()
            .position(|old| old.to_string() == new.to_string());
        let kept = index.and_then(|index| own.get(index).cloned());
        kept.unwrap_or_else(|| table_placed_last(new))
    };
    is.iter().map(entry).collect()
}

/// A list keeps its lines, and the comments around the words that stay.
fn keep_elements(own: &Value, new: &mut Value) {
    let (Value::Array(own), Value::Array(new)) = (own, new) else {
        return;
    };
    let elements: Vec<&Value> = own.iter().collect();
    let mut rest = elements.into_iter();
    for element in new.iter_mut() {
        let mut ahead = rest.clone();
        if let Some(same) = ahead.find(|old| old.is_str() && old.as_str() == element.as_str()) {
            (*element, rest) = (same.clone(), ahead);
        }
    }
    new.set_trailing_comma(own.trailing_comma());
    new.set_trailing(own.trailing().clone());
}

fn flat(item: &Item) -> String {
    item.clone()
        .into_value()
        .map_or(String::new(), |value| value.to_string())
}

/// A table remembers its place in the document that it came from.
fn placed_last(item: &Item) -> Item {
    match item {
        Item::Table(table) => Item::Table(table_placed_last(table)),
        Item::ArrayOfTables(tables) => {
            Item::ArrayOfTables(tables.iter().map(table_placed_last).collect())
        }
        other => other.clone(),
    }
}

fn table_placed_last(table: &Table) -> Table {
    table
        .iter()
        .map(|(key, item)| (key, placed_last(item)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pair::{Allow, Disabled, ModelTable};

    const TEXT: &str = r#"# Chat traffic.
method   = "eagle-3"

[tree] # tuned in May
steps = 3   # no deeper

[target]
repo = "acme/tiny"
revision = "a"  # the release

[draft]
# Ours.
path = "mine"

[engine]
name = 'sglang'
args = [
    # For the H100s.
    '--tp', '2',
]

# Agreed with the owners.
[[allow]]
code = "provenance::missing"
reason = "trained here"
"#;

    fn after(text: &str, change: impl FnOnce(&mut PairFile)) -> String {
        let file = Path::new("pair.toml");
        let mut wanted = PairFile::parse(file, text.as_bytes()).unwrap();
        change(&mut wanted);
        let edited = rewrite(file, text.as_bytes(), &wanted).unwrap();
        assert_eq!(PairFile::parse(file, &edited).unwrap(), wanted);
        String::from_utf8(edited).unwrap()
    }

    #[test]
    fn only_the_values_that_change_are_touched() {
        let change = |file: &mut PairFile| {
            file.target.revision = Some("b".into());
            file.tree.steps = Some(4);
        };
        let expected = TEXT.replace("\"a\"", "\"b\"").replace("= 3 ", "= 4 ");
        assert_eq!(after(TEXT, change), expected);

        let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(
            after(&as_on_windows(TEXT), change),
            as_on_windows(&expected)
        );
    }

    #[test]
    fn comments_outlast_new_keys_tables_and_entries() {
        let edited = after(TEXT, |file| {
            file.draft = Some(ModelTable::hub("acme/draft".into(), Some("c".into())));
            file.engine.as_mut().unwrap().args.push("--trust".into());
            file.disabled = Some(Disabled {
                reason: "slower".into(),
            });
            file.allow.push(Allow {
                code: "tree::capped".into(),
                reason: "known".into(),
                mode: None,
            });
        });
        for comment in TEXT.lines().filter_map(|line| line.split_once('#')) {
            assert!(edited.contains(comment.1), "{edited}");
        }
        assert!(
            edited.ends_with("\n[disabled]\nreason = \"slower\"\n"),
            "{edited}"
        );
    }

    #[test]
    fn comments_outlast_the_keys_and_the_first_table_that_go() {
        let text = "# Ours.\n[evidence]\nurl = 'https://a.example'\n\n[target]\nrepo = 'a/b' # one\n# two\nrevision = 'c'\n";
        let edited = after(text, |file| {
            (file.evidence, file.target) = (None, ModelTable::folder("t".into()))
        });
        assert_eq!(edited, "# Ours.\n[target]\n# one\n# two\npath = \"t\"\n");
    }

    #[test]
    fn inline_tables_and_dotted_keys_stay_as_they_are() {
        let text = "target = { repo = 'acme/tiny', revision = \"a\" } # t\ntree.steps = 3 # s\n";
        let edited = after(text, |file| {
            file.target.revision = Some("b".into());
            file.tree.steps = Some(5);
        });
        assert_eq!(edited, text.replace("\"a\"", "\"b\"").replace('3', "5"));
    }
}
