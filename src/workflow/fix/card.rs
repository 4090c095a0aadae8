//! The copy's card: the original's, and what was done to its draft.

use super::selection::Applied;
use crate::audit::Opened;
use crate::checkpoint::write::with_base_models;
use crate::checkpoint::{CARD, CONFIG, Claim, Role, Witness};
use crate::error::Result;
use crate::provenance::claims;
use crate::support::text::{self, printable};

pub struct Card<'a> {
    original: &'a Opened,
    /// Empty if the original has no card.
    text: String,
    came_from: String,
}

/// Indented, so that no name in it is read as Markdown.
fn listing(lines: impl IntoIterator<Item = String>) -> String {
    let indented = |line: String| format!("    {}\n", printable(&line.replace('\n', " ")));
    lines.into_iter().map(indented).collect()
}

impl<'a> Card<'a> {
    pub fn of(original: &'a Opened) -> Result<Self> {
        let source = &original.source;
        let came_from = match source.identity() {
            Some((repo, commit)) => format!("It came from `{repo}` at commit `{commit}`.\n"),
            None => {
                let is_decisive = |name: &&str| {
                    *name == CONFIG || (Role::of(name) == Role::Weights && !Role::is_unread(name))
                };
                let line = |name| Ok(format!("{}  {name}", source.digest(name)?));
                let lines: Result<Vec<_>> = source
                    .top_level_names()
                    .filter(is_decisive)
                    .map(line)
                    .collect();
                format!(
                    "It came from a folder with these files:\n\n{}",
                    listing(lines?)
                )
            }
        };
        let bytes = source.size(CARD).map(|_| source.read(CARD)).transpose()?;
        Ok(Self {
            original,
            text: text::normalised(&text::decode_lossy(&bytes.unwrap_or_default())),
            came_from,
        })
    }

    /// `has_a_verifier` says whether the copy's config still names the target that the original's did.
    pub fn text(&self, applied: &[Applied], has_a_verifier: bool) -> String {
        let draft = &self.original.checkpoint;
        let in_the_card = &draft.card.base_models;
        let would_be_lost = |claim: &Claim| {
            let is_kept = has_a_verifier && matches!(claim.witness, Witness::File(_));
            claim.repo.is_some() && !is_kept && in_the_card.iter().all(|own| own.name != claim.name)
        };
        let moved = Vec::from_iter(claims::stated(draft).into_iter().filter(would_be_lost));
        let mut card = self.text.clone();
        if !moved.is_empty() {
            let names =
                in_the_card
                    .iter()
                    .chain(&moved)
                    .map(|claim| match (&claim.repo, &claim.commit) {
                        (Some(repo), Some(commit)) => format!("{repo}@{commit}"),
                        _ => claim.name.clone(),
                    });
            card = with_base_models(&card, names.collect());
        }

        let mut parts = vec![
            card.trim_end().to_owned(),
            "## This copy".to_owned(),
            "`draftlock fix` wrote this copy, and this section.".to_owned(),
            self.came_from.trim_end().to_owned(),
        ];
        parts.extend(moved.iter().map(|claim| {
            let witness = claim
                .witness
                .to_string()
                .replace("the draft's", "the original's");
            format!(
                "`base_model` lists `{}` because {witness} names it.",
                claim.name
            )
        }));
        let fixes = applied.iter().flat_map(|applied| &applied.fixes);
        let mut changes = Vec::from_iter(
            fixes
                .filter(|fix| fix.edited_side().is_some())
                .map(ToString::to_string),
        );
        if draft
            .config
            .as_ref()
            .is_some_and(|config| config.raw("auto_map").is_some())
        {
            changes.push(format!(
                "remove auto_map from {CONFIG}, since no code is copied"
            ));
        }
        parts.push(match listing(changes) {
            none if none.is_empty() => {
                "Its config and its tensors are the original's.\n".to_owned()
            }
            changes => format!("These changes were made:\n\n{changes}"),
        });
        parts.join("\n\n").trim_start().to_owned()
    }
}
