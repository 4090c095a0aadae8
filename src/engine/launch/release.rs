//! An engine's release, from the tag of an image or from a pinned install.

use crate::engine::{EngineId, Version};

/// The engine that `word` is an image of, and the release if its tag is one.
pub fn of_image(word: &str) -> Option<(EngineId, Option<Version>)> {
    let reference = word.split('@').next()?;
    let (owner, last) = reference.rsplit_once(['/', '#']).unwrap_or(("", reference));
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    // A mirror may join the publisher's name to the image's.
    let own_name = name
        .trim_start_matches("lmsysorg")
        .trim_start_matches(['-', '_']);
    let product = match own_name {
        _ if owner.is_empty() && tag.is_empty() => return None,
        "sglang" => EngineId::Sglang,
        _ if own_name == "vllm" || own_name.contains("vllm-openai") => EngineId::Vllm,
        _ => return None,
    };
    // Other publishers number their images in their own ways, as NVIDIA does by the month.
    let is_official = owner.ends_with("lmsysorg") || (owner.ends_with("vllm") && name != "vllm");
    let (_, newest) = product.known_releases();
    let is_a_release = |version: &Version| {
        let is_whole = tag
            .trim_start_matches('v')
            .starts_with(&version.to_string());
        is_official || (is_whole && version.major() <= newest.major())
    };
    Some((product, Version::parse_base(tag).filter(is_a_release)))
}

/// The engine that a requirement such as `sglang[all]==0.5.9` or a wheel's name is of, and the
/// release if it is pinned to one.
pub fn of_requirement(word: &str) -> Option<(EngineId, Option<Version>)> {
    let last = word.rsplit('/').next()?;
    let (name, rest) = last.split_at(
        last.find(|c: char| !c.is_alphabetic())
            .unwrap_or(last.len()),
    );
    let rest = rest.split_once(']').map_or(rest, |(_, rest)| rest).trim();
    let pinned = match rest.chars().next() {
        Some('-') if rest.ends_with(".whl") => &rest[1..],
        Some('=' | '@') if last == word => rest.trim_start_matches(['=', '@']),
        None | Some('>' | '<' | '~' | '!' | '.' | '@') => "",
        Some(_) => return None,
    };
    let version = Version::parse_base(pinned).filter(|_| !pinned.contains('*'));
    Some((EngineId::named(name)?, version))
}

/// The engines that a command of pip, uv or conda installs.
pub fn installed(words: &[String]) -> Vec<(EngineId, Option<Version>)> {
    let is_an_installer = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        name.starts_with("pip") || ["uv", "tool", "poetry", "conda", "mamba"].contains(&name)
    };
    let installs =
        |pair: &[String]| is_an_installer(&pair[0]) && ["install", "add"].contains(&&*pair[1]);
    let start = words.windows(2).position(installs).unwrap_or(words.len());
    words[start..]
        .iter()
        .filter_map(|word| of_requirement(word))
        .collect()
}
