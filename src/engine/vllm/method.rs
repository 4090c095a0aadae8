//! The method that vLLM settles on.

use super::flags::{self, spelling};
use super::releases;
use crate::engine::{Models, Release};
use crate::pair::{Method, Reference};

/// Whether the line serves a speculator itself, whose config then gives the target and the method.
pub fn is_shorthand(release: &Release, models: Models) -> bool {
    let names_a_draft = flags::config(&release.flags).contains_key("model");
    models.pair.is_launch_line && models.is_speculators() && !names_a_draft
}

/// The method that vLLM settles on, and the part of the draft's name that decided it, if one did.
pub fn settled(release: &Release, models: Models) -> (String, Option<&'static str>) {
    let config = flags::config(&release.flags);
    let pair = models.pair;
    let typed = config.get("method").and_then(|name| name.as_str());
    let explicit = match (pair.intent.method, typed) {
        (Some(method), _) => Some(spelling(method)),
        (None, Some(other)) => return (other.to_owned(), None),
        // Only a launch line can really leave the method out.
        (None, None) => (!pair.is_launch_line || is_shorthand(release, models))
            .then(|| spelling(models.draft.method())),
    };
    let yields = matches!(explicit, Some("draft_model" | "mtp"))
        && release.has(releases::NAME_OVERRIDES_METHOD);
    if let Some(method) = explicit.filter(|_| !yields) {
        return (method.to_owned(), None);
    }
    let class = models.draft_files.architecture().unwrap_or_default();
    let is_dspark = models.draft.method() == Method::Dspark;
    let is_known_dflash = models.draft.method() == Method::Dflash
        && (models.is_speculators() || release.can("dflash", class));
    if is_known_dflash && release.has(releases::CLASS_DECLARES_DFLASH) {
        return ("dflash".to_owned(), None);
    }
    if is_dspark && release.has(releases::CLASS_DECLARES_DFLASH) {
        return ("dspark".to_owned(), None);
    }
    let name = match models.draft_reference() {
        Reference::Hub { repo, .. } => repo.to_string().to_lowercase(),
        Reference::Folder { name, .. } => name.to_lowercase(),
    };
    let mut marks = releases::NAME_MARKS.into_iter();
    match marks.find(|(mark, _, from)| release.version >= *from && name.contains(mark)) {
        Some((mark, method, _)) => (method.to_owned(), Some(mark)),
        None if is_dspark => ("dspark".to_owned(), None),
        None if models.draft.method() == Method::Nextn => ("mtp".to_owned(), None),
        None => (explicit.unwrap_or("draft_model").to_owned(), None),
    }
}

/// Whether it translates a STANDALONE draft's token ids into the target's.
pub fn maps_token_ids(release: &Release) -> bool {
    const KEY: &str = "use_heterogeneous_vocab";
    release.can("key", KEY) && flags::is_on(&release.flags, KEY)
}
