//! Every flag of each engine's server, and the releases that have it. `tables/flags.py` writes the
//! tables.

use std::sync::LazyLock;

use super::{EngineId, Span, Version};

type Table = LazyLock<Vec<(&'static str, Span)>>;

static SGLANG: Table = LazyLock::new(|| parse(include_str!("sglang/flags.tsv")));
static VLLM: Table = LazyLock::new(|| parse(include_str!("vllm/flags.tsv")));

fn parse(table: &'static str) -> Vec<(&'static str, Span)> {
    let row = |line: &'static str| {
        let (flag, columns) = line.split_once('\t')?;
        Some((flag, Span::parse(columns)?))
    };
    table.lines().filter_map(row).collect()
}

impl EngineId {
    pub fn known_flags(self) -> &'static [(&'static str, Span)] {
        match self {
            Self::Sglang => &SGLANG,
            Self::Vllm => &VLLM,
        }
    }

    /// The flags that a typed name may stand for in some release: itself, or else those that it
    /// begins, as argparse has it.
    pub fn flags_meant_by(self, typed: &str) -> Vec<(&'static str, Span)> {
        let name = match typed.split('.').next().unwrap_or(typed) {
            level if self == Self::Vllm && level.starts_with("-O") => "--optimization-level",
            "-h" | "--help" => return vec![("--help", Span::from(Version(0, 0, 0)))],
            name => name,
        };
        let those = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
            let flags = self.known_flags().iter().copied();
            flags.filter(|(flag, _)| test(flag)).collect()
        };
        // A switch also has its opposite.
        let opposites = [
            ("--no-", "--"),
            ("--enable-", "--disable-"),
            ("--disable-", "--enable-"),
        ];
        let opposite = (opposites
            .iter()
            .take(if self == Self::Vllm { 3 } else { 1 }))
        .find_map(|(start, other)| Some(format!("{other}{}", name.strip_prefix(start)?)));
        let exact = those(&|flag| flag == name || Some(flag) == opposite.as_deref());
        match exact.is_empty() {
            true => those(&|flag| flag.starts_with(name)),
            false => exact,
        }
    }
}
