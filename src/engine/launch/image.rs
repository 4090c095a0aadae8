//! Container images, as a record holds them and an upgrade changes them.

use super::launchable::Launchable;
use crate::deploy::Image;
use crate::engine::version::Version;
use crate::pair::EngineTable;

/// The repository, and the tag and digest that follow it.
fn halves(reference: &str) -> (&str, &str) {
    let untagged = reference.split('@').next().unwrap_or(reference);
    let last = untagged.rfind(['/', '#']).unwrap_or(0);
    let tag = untagged[last..].find(':');
    reference.split_at(tag.map_or(untagged.len(), |at| last + at))
}

/// What is to stand in the place of `found`. A mirror, which puts its own name before a
/// repository's, is kept.
pub fn in_place_of(found: &str, recorded: &str) -> String {
    let (own, _) = halves(found);
    let (repository, tag) = halves(recorded);
    let mirrors = |one: &str, other: &str| format!("/{one}").ends_with(&format!("/{other}"));
    if mirrors(own, repository) || mirrors(repository, own) {
        format!("{own}{tag}")
    } else {
        recorded.to_owned()
    }
}

/// Whether it names whatever was pushed last, as `latest` and `nightly` do.
pub fn floats(reference: &str) -> bool {
    let (_, tag) = halves(reference);
    !tag.contains('@') && (tag.contains("latest") || !tag.contains(char::is_numeric))
}

/// A tag or a pin of the release `old`, with `new` in its place.
pub fn renumbered(text: &str, old: Version, new: &str) -> Option<String> {
    let spellings = [old, old.base()].map(|version| version.to_string());
    let old = spellings.iter().find(|old| text.contains(*old))?;
    Some(text.replacen(old, new.trim_start_matches('v'), 1))
}

fn is_official(engine: Launchable, image: &Image) -> bool {
    let reader = engine.reader;
    (reader.is_official)(image) && (reader.program.is_in_image)(image)
}

/// The release that the tag of the table's image names.
pub fn release_in(table: &EngineTable) -> Option<Version> {
    let engine = Launchable::named(&table.name)?;
    let image = Image::of(&table.image.as_deref()?.into());
    let is_between_releases = image.tag.contains(".dev") || image.tag.contains("nightly");
    (engine.reader.version_in)(&image.tag)
        .filter(|_| is_official(engine, &image) && !is_between_releases)
}

/// The table's image for another release, without the old one's digest. Nothing if its tag cannot be
/// worked out.
pub fn at_release(table: &EngineTable, release: &str) -> Option<String> {
    let engine = Launchable::named(&table.name)?;
    let reference = table.image.as_deref()?;
    let image = Image::of(&reference.into());
    let own = table.version.as_deref().and_then(Version::parse);
    let tag = match (engine.reader.version_in)(&image.tag) {
        Some(tagged) if own.is_none_or(|own| own.base() == tagged.base()) => {
            renumbered(&image.tag, tagged, release)?
        }
        // Such a tag says which programs the image has, and for which device.
        None if is_official(engine, &image) && engine.lists_builds() => {
            let is_numbered = release.contains('.');
            let start = if is_numbered { "v" } else { "b" };
            format!("{}-{start}{}", image.tag, release.trim_start_matches(start))
        }
        None if is_official(engine, &image) => format!("v{}", release.trim_start_matches('v')),
        _ => renumbered(&image.tag, own?, release)?,
    };
    Some(format!("{}:{tag}", halves(reference).0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_release_keeps_the_rest_of_a_tag() {
        for (image, expected) in [
            ("lmsysorg/sglang:v0.5.12", Some("lmsysorg/sglang:v0.5.13")),
            (
                "lmsysorg/sglang:v0.5.12.post1-cu129@sha256:ab",
                Some("lmsysorg/sglang:v0.5.13-cu129"),
            ),
            ("lmsysorg/sglang", Some("lmsysorg/sglang:v0.5.13")),
            ("hub:5000/ours:sgl-0.5.12", Some("hub:5000/ours:sgl-0.5.13")),
            ("hub:5000/ours:2.4.1", None),
            // The release came from a pinned install.
            ("lmsysorg/sglang:v0.5.9", None),
        ] {
            let table = EngineTable {
                image: Some(image.to_owned()),
                .."sglang@0.5.12".parse().unwrap()
            };
            assert_eq!(at_release(&table, "0.5.13").as_deref(), expected);
        }
    }

    #[test]
    fn a_mirror_is_the_same_repository_and_a_namesake_is_not() {
        for (found, expected) in [
            ("hub:5000/acme/serve:1", "hub:5000/acme/serve:2"),
            ("acme/serve@sha256:ab", "acme/serve:2"),
            ("other-acme/serve:2", "acme/serve:2"),
        ] {
            assert_eq!(in_place_of(found, "acme/serve:2"), expected);
        }
    }
}
