//! What the name or path that a deployed engine is given for a model stands for.

use crate::deploy::{Download, Model, Place, Text, open};
use crate::pair::{
    Mounts, Reference, check_revision, is_a_model, is_a_repository, is_gguf, parse_hub,
};

/// Why a model cannot be opened from here.
pub enum Unknown {
    /// Nothing says what its path or bucket holds.
    Path,
    /// It depends on this text, which is open.
    Open(Text),
    /// In a sentence.
    Fault(String),
}

/// What `--mount` says of a path, under any of its names.
pub fn mounted(place: &Place, mounts: &Mounts, model: &str) -> Option<String> {
    let names = place.names_of(model);
    names.iter().find_map(|name| mounts.resolve(name))
}

/// `revision` counts only for a repository that the engine downloads itself.
pub fn reference(
    place: &Place,
    mounts: &Mounts,
    model: &Text,
    revision: Option<&Text>,
) -> Result<Reference, Unknown> {
    // An engine may go by the name that it is given, which in a container is not the folder's own.
    let name = open::spelled(model);
    if let Some(mounted) = mounted(place, mounts, model) {
        return match Reference::parse(&mounted) {
            Ok(Reference::Folder { path, .. }) => Ok(Reference::Folder { path, name }),
            other => other.map_err(|cause| Unknown::Fault(format!("for `{name}`, {cause}"))),
        };
    }
    match place.model(model) {
        Model::Named if is_a_repository(model) => on_the_hub(model, revision),
        Model::Download(download) if is_a_whole_model(&download) => downloaded(&download),
        Model::Folder(path) if is_a_model(&path) => Ok(Reference::Folder { path, name }),
        Model::Folder(_) => Err(Unknown::Fault(format!(
            "`{name}` is a file, and neither a GGUF nor a model's folder"
        ))),
        _ if is_a_ggufs_address(model) => on_the_hub(model, revision),
        _ if open_names(model).next().is_some() => Err(Unknown::Open(model.clone())),
        _ => Err(Unknown::Path),
    }
}

fn is_a_ggufs_address(model: &str) -> bool {
    model.contains("://") && parse_hub(model).is_ok_and(|(repo, _)| repo.gguf.is_some())
}

pub fn is_a_whole_model(download: &Download) -> bool {
    download.within.is_empty() || is_gguf(&download.within)
}

pub fn downloaded(download: &Download) -> Result<Reference, Unknown> {
    let file = Some(Text::from(&*download.within)).filter(|own| !own.is_empty());
    let name = Text::joined([&download.repository].into_iter().chain(&file), ":");
    on_the_hub(&name, download.revision.as_ref())
}

fn on_the_hub(repository: &Text, revision: Option<&Text>) -> Result<Reference, Unknown> {
    let mut texts = [repository].into_iter().chain(revision);
    if let Some(text) = texts.find(|text| open::is_open(text)) {
        return Err(Unknown::Open(text.clone()));
    }
    let (repo, _) = parse_hub(repository).map_err(Unknown::Fault)?;
    let revision = revision.map(|text| check_revision(text)).transpose();
    let revision = revision.map_err(Unknown::Fault)?;
    Ok(Reference::Hub { repo, revision })
}

/// As a shell spells them. The deployment file's own folder is known, though it has no name.
pub fn open_names(mut text: &str) -> impl Iterator<Item = String> {
    let marks = std::iter::from_fn(move || {
        let mark = open::first(text)?;
        text = text.split_once(mark)?.1;
        Some(mark)
    });
    let here = open::variable("PWD");
    marks.filter(move |mark| *mark != here).map(open::spelled)
}
