//! The draft that llama.cpp takes from a repository by its file's name (common/download.cpp).

use super::flags::{DRAFT, DRAFT_REPOSITORY, REPOSITORY};
use super::types::{self, spelling};
use crate::engine::Release;
use crate::engine::ggufs::GgufFiles;
use crate::pair::Method;

/// Each file's name has its word and a hyphen. With no type given, the first that is there wins.
const KINDS: [(&str, Method); 4] = [
    ("mtp", Method::Nextn),
    ("dspark", Method::Dspark),
    ("dflash", Method::Dflash),
    ("eagle3", Method::Eagle3),
];

/// The kinds that it looks for, in the draft's repository if there is one, or else in the target's.
pub fn sought(release: &Release) -> Vec<(&'static str, Method)> {
    let flags = &release.flags;
    let in_the_drafts = DRAFT_REPOSITORY.value(flags).is_some();
    let searches = match in_the_drafts {
        true => release.can("does", "searches-the-drafts-repository"),
        false => REPOSITORY.value(flags).is_some(),
    };
    let asked = types::asked(flags);
    let is_sought = |(word, method): &(&str, Method)| {
        let is_asked = asked.iter().any(|own| own == spelling(*method));
        release.can("draft-file", word)
            && (is_asked || (in_the_drafts && types::are_left_open(flags)))
    };
    let kinds = KINDS.into_iter().filter(is_sought);
    kinds
        .filter(|_| searches && DRAFT.value(flags).is_none())
        .collect()
}

pub fn choose(release: &Release, files: &GgufFiles) -> Option<(String, Method)> {
    let of_a_kind = |(word, method)| Some((nearest(files, word)?.clone(), method));
    sought(release).into_iter().find_map(of_a_kind)
}

/// In the deepest folder on the way to the model, and then of the quantisation that is most like its.
fn nearest<'a>(files: &'a GgufFiles, word: &str) -> Option<&'a String> {
    let folder = |path: &'a str| path.rfind('/').map_or("", |end| &path[..=end]);
    let model = files.model.as_deref().unwrap_or_default();
    let tag = files.quantisation.as_deref().map(str::to_uppercase);
    let wanted = tag.as_deref().map_or_else(|| bits_of_file(model), bits);
    let is_a_candidate =
        |path: &&'a String| path.contains(&format!("{word}-")) && model.starts_with(folder(path));
    files.all.iter().filter(is_a_candidate).min_by_key(|path| {
        let upper = path.to_uppercase();
        let is_exact = tag
            .as_ref()
            .is_some_and(|tag| upper.contains(&format!("-{tag}.")));
        let depth = std::cmp::Reverse(folder(path).len());
        (depth, !is_exact, bits_of_file(path).abs_diff(wanted))
    })
}

/// The first number in a quantisation's name.
fn bits(tag: &str) -> u32 {
    let mut numbers = tag.split(|c: char| !c.is_ascii_digit());
    numbers.find_map(|own| own.parse().ok()).unwrap_or(0)
}

fn bits_of_file(path: &str) -> u32 {
    let stem = path.trim_end_matches(".gguf");
    let stem = stem
        .split_once("-00001-of-")
        .map_or(stem, |(start, _)| start);
    stem.rsplit_once(['-', '.']).map_or(0, |(_, tag)| bits(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_folder_and_then_the_nearest_quantisation_wins() {
        let all = [
            "mtp-m-BF16.gguf",
            "mtp-m-Q4_0.gguf",
            "mtp-m-Q4_K_M.gguf",
            "big/mtp-m-Q8_0.gguf",
        ];
        let chosen = |model: &str, tag: Option<&str>| {
            let files = GgufFiles {
                all: all.map(str::to_owned).into(),
                model: Some(model.to_owned()),
                quantisation: tag.map(str::to_owned),
            };
            nearest(&files, "mtp").cloned().unwrap()
        };
        assert_eq!(chosen("m-Q4_K_M.gguf", Some("q4_k_m")), all[2]);
        assert_eq!(chosen("m-Q5_K_M.gguf", None), all[1]);
        assert_eq!(chosen("m-F16.gguf", Some("F16")), all[0]);
        assert_eq!(chosen("big/m-Q4_0-00001-of-00002.gguf", None), all[3]);
    }
}
