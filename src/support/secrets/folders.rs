//! Keeps the folders of absolute paths out of records: they describe somebody's machine.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::support::digest::{Digest, is_hex};

/// The folders of an absolute path that starts a word or follows `=`, a quote or a bracket.
static ABSOLUTE_FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(^|[\s="'`(,\[]|[a-z]{3}:)(?:file://)?(?:~|[A-Za-z]:)?[/\\]((?:[^\s"'`,/\\]+[/\\]+)*)([^\s/\\])"#,
    )
    .expect("the pattern is a constant")
});

/// Keeps only the last name of each absolute path.
pub fn without_folders(text: &str) -> String {
    // A whole argument that is a path may have spaces in it.
    if text.starts_with('/')
        && let Some(name) = std::path::Path::new(text).file_name()
    {
        return format!(".../{}", name.display());
    }
    ABSOLUTE_FOLDERS.replace_all(text, "$1.../$3").into_owned()
}

/// The same for a sentence, in which `/health` or `tokens /s` names no folder.
pub fn prose_without_folders(text: &str) -> String {
    let first = text.split(' ').next().unwrap_or(text);
    if text.starts_with('/') && (first == text || first[1..].contains('/')) {
        return without_folders(text);
    }
    let cut = |path: &Captures| match &path[2] {
        "" => path[0].to_owned(),
        _ => format!("{}.../{}", &path[1], &path[3]),
    };
    ABSOLUTE_FOLDERS.replace_all(text, cut).into_owned()
}

/// With a few digits of the whole text's digest in place of the first folders, so that a setting
/// which moves to another folder is seen to change.
pub fn with_folders_hashed(whole: &str) -> String {
    // A list of paths, as in PYTHONPATH.
    let parts: Vec<String> =
        if whole.contains(":/") && !whole.contains("://") && !whole.contains('"') {
            whole.split(':').map(without_folders).collect()
        } else {
            vec![without_folders(whole)]
        };
    match parts.join(":") {
        same if same == whole => same,
        cut => cut.replacen(
            ".../",
            &format!("...{:.8}/", Digest::sha256(whole.as_bytes()).hex()),
            1,
        ),
    }
}

/// Whether `with_folders_hashed` has cut a path in this text short.
pub fn lacks_folders(text: &str) -> bool {
    let is_cut = |rest: &str| {
        rest.split_once('/')
            .is_some_and(|(digits, _)| is_hex(digits, 8))
    };
    text.split("...").skip(1).any(is_cut)
}
