//! Which pairs a command works on.

use std::path::PathBuf;

use clap::Args;

use super::flags::Settings;
use crate::error::{Error, Result};
use crate::pair::{self, Pair, Reference};

#[derive(Args)]
pub struct PairFiles {
    /// A pair's folder, its pair.toml or its name [default: every pair under pairs/]
    #[arg(value_name = "PAIR")]
    pairs: Vec<PathBuf>,
}

/// Pair files, or a target and a draft.
#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    files: PairFiles,
    /// In place of PAIR: a folder, owner/name, owner/name@revision or a hub URL
    #[arg(long, value_name = "REF", conflicts_with = "pairs")]
    target: Option<String>,
    /// The draft, given as the target is
    #[arg(
        long,
        value_name = "REF",
        conflicts_with = "pairs",
        requires = "target"
    )]
    draft: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// A pair that cannot be read does not keep the others from being judged.
pub struct Selected<T> {
    pub name: String,
    pub pair: Result<T>,
}

/// Parsed here and not by clap, whose errors would repeat a URL with its password.
pub fn reference(flag: &str, text: &str) -> Result<Reference> {
    Reference::parse(text).map_err(|cause| Error::input(format!("--{flag}: {cause}")))
}

impl PairFiles {
    pub fn select<T>(&self, open: impl Fn(&PathBuf) -> Result<T>) -> Result<Vec<Selected<T>>> {
        let paths = match &self.pairs[..] {
            [] => pair::discover()?,
            paths => paths.to_vec(),
        };
        let names: Vec<String> = paths.iter().map(|path| pair::name_of(path)).collect();
        let selected = |(path, name): (&PathBuf, &String)| Selected {
            name: match names.iter().filter(|other| *other == name).count() {
                1 => name.clone(),
                _ => path.display().to_string(),
            },
            pair: open(path),
        };
        Ok(paths.iter().zip(&names).map(selected).collect())
    }
}

impl Selection {
    pub fn pairs(&self) -> Result<Vec<Selected<Pair>>> {
        let overrides = self.settings.overrides();
        let Some(target) = &self.target else {
            return (self.files).select(|path| Ok(Pair::load(path)?.with(&overrides)));
        };
        let draft = (self.draft.as_ref()).ok_or_else(|| Error::input("--target needs --draft"))?;
        let pair = Pair::unnamed(reference("target", target)?, reference("draft", draft)?);
        Ok(vec![Selected {
            name: pair.draft.short_name(),
            pair: Ok(pair.with(&overrides)),
        }])
    }

    /// For a run of the target alone, which needs no `--draft`.
    pub fn with_optional_draft(mut self) -> Self {
        self.draft = self.draft.or_else(|| self.target.clone());
        self
    }
}
