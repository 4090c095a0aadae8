//! How an engine's server spells its flags, and which releases have each.

use std::sync::LazyLock;

use super::generated::KnownFlags;
use super::version::Span;

pub struct FlagSyntax {
    /// The flags that we read, each first under its usual name.
    pub spellings: &'static [&'static [&'static str]],
    /// Every flag of its server.
    pub known: LazyLock<KnownFlags>,
    /// Whether it takes only whole names, where argparse also takes their beginnings.
    pub is_exact: bool,
    /// The beginning of a switch's opposite, and that of the switch.
    pub opposites: &'static [(&'static str, &'static str)],
    /// Short flags whose value may follow with no space, and the flag that each stands for.
    pub joined: &'static [(&'static str, &'static str)],
    /// What takes the place of some flags that it no longer has.
    pub successors: &'static [(&'static str, &'static str)],
    /// The beginning of every flag that sets the draft or its tree, if they share one.
    pub draft_prefix: Option<&'static str>,
}

impl FlagSyntax {
    /// For an engine none of whose flags we know.
    pub fn unknown() -> &'static Self {
        static UNKNOWN: FlagSyntax = FlagSyntax {
            spellings: &[],
            known: LazyLock::new(Vec::new),
            is_exact: false,
            opposites: &[],
            joined: &[],
            successors: &[],
            draft_prefix: None,
        };
        &UNKNOWN
    }

    pub fn known(&self) -> &[(&'static str, Span)] {
        &self.known
    }

    /// The flags that a typed name may stand for in some release: itself, or else those that it
    /// begins, as argparse has it.
    pub fn meant_by(&self, typed: &str) -> KnownFlags {
        let dotted = typed.split_once('.').filter(|_| !self.is_exact);
        let name = dotted.map_or(typed, |(name, _)| name);
        if matches!(name, "-h" | "--help") {
            return vec![("--help", Span::ALWAYS)];
        }
        let joined = self
            .joined
            .iter()
            .find(|(short, _)| name.starts_with(short));
        let name = joined.map_or(name, |(_, flag)| flag);
        let mut opposites = self.opposites.iter();
        let opposite = opposites
            .find_map(|(start, other)| Some(format!("{other}{}", name.strip_prefix(start)?)));
        let exact = [Some(name), opposite.as_deref()].into_iter().flatten();
        let exact = exact.flat_map(|name| self.begun_by(name).take_while(move |row| row.0 == name));
        match Vec::from_iter(exact) {
            none if none.is_empty() && !self.is_exact => self.begun_by(name).collect(),
            exact => exact,
        }
    }

    fn begun_by(&self, start: &str) -> impl Iterator<Item = (&'static str, Span)> {
        let first = self.known.partition_point(|(flag, _)| *flag < start);
        let rows = self.known[first..].iter().copied();
        rows.take_while(move |(flag, _)| flag.starts_with(start))
    }

    /// argparse also takes any unambiguous beginning of a flag, such as `--speculative-algo`.
    pub(super) fn usual_name(&self, typed: &str) -> String {
        if let Some((flag, key)) = typed.split_once('.') {
            return format!("{}.{key}", self.usual_name(flag));
        }
        let typed = typed.replace('_', "-");
        let exact = self.spellings.iter().find(|names| names.contains(&&*typed));
        let is_begun = |names: &&&[&str]| typed.len() > 6 && names[0].starts_with(&typed);
        let mut begun = self.spellings.iter().filter(is_begun);
        let only_begun = begun.next().filter(|_| begun.next().is_none());
        let mut meant = self.meant_by(&typed);
        meant.dedup_by_key(|(flag, _)| *flag);
        let in_full = match meant[..] {
            [(flag, _)] if flag.starts_with(&typed) => flag,
            _ => &typed,
        };
        let names = exact.or(only_begun);
        names.map_or(in_full, |names| names[0]).to_owned()
    }
}
