//! One value of a YAML, JSON or TOML file, with its aliases and merge keys written out.

use std::sync::Arc;

use crate::deploy::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// Written without quotes, so that it may also be a number, a switch or null.
    Plain(Text),
    String(Text),
    List(Arc<[Node]>),
    /// No key comes twice.
    Map(Arc<[(Text, Node)]>),
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if ["", "~", "null", "Null", "NULL"].contains(&&**text))
    }

    /// Any single value but null.
    pub fn text(&self) -> Option<&Text> {
        match self {
            Self::Plain(text) | Self::String(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// None unless it is a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// None unless it is a mapping.
    pub fn entries(&self) -> &[(Text, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Every single value in it, at any depth.
    pub fn values(&self) -> Vec<Text> {
        let children = self.entries().iter().map(|(_, value)| value);
        let inner = children.chain(self.items()).flat_map(Self::values);
        self.text().cloned().into_iter().chain(inner).collect()
    }

    /// Whether what stands under a key is for people to read.
    pub fn is_prose(key: &str) -> bool {
        const KEYS: &str = "description descriptions desc note notes comment comments help summary \
            title readme usage example examples annotations about";
        let last = key.rsplit(['_', '-']).next().unwrap_or(key);
        KEYS.split(' ').any(|own| last.eq_ignore_ascii_case(own))
    }

    /// A key whose value is null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let (_, value) = self.entries().iter().find(|(own, _)| own == key)?;
        Some(value).filter(|value| !value.is_null())
    }

    /// Down several keys, with dots between them.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::get)
    }

    pub fn text_at(&self, path: &str) -> Option<&Text> {
        self.at(path)?.text()
    }

    pub fn items_at(&self, path: &str) -> &[Self] {
        self.at(path).map_or(&[], Self::items)
    }
}
