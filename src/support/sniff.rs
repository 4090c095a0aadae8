//! Recognises what a download leaves in place of a file, by its first bytes.

pub const UNFINISHED: &str = "it is cut short, as by a download that did not finish";
pub const ERROR_REPLY: &str = "it is a server's error reply, which was saved in its place";
const WEB_PAGE: &str = "it is a web page, probably an error that was saved in its place";

/// What the hub and GitHub send with a refusal or a redirect, and `curl` saves.
const REPLIES: [&str; 13] = [
    "{\"error\"",
    "entry not found",
    "repository not found",
    "revision not found",
    "invalid username or password",
    "invalid credentials",
    "access to model",
    "found. redirecting",
    "temporary redirect",
    "not found",
    "404",
    "too many requests",
    "internal server error",
];

fn begins(bytes: &[u8], opening: &str) -> bool {
    let start = bytes.trim_ascii_start().get(..opening.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(opening.as_bytes()))
}

/// For a file in which almost any text is valid.
pub fn certain(start: &[u8]) -> Option<&'static str> {
    if begins(start, "version https://git-lfs") {
        return Some("it is a Git LFS pointer; `git lfs pull` fetches the real file");
    }
    begins(start, "<!doctype html").then_some(WEB_PAGE)
}

/// For a file that is already known not to be what it should.
pub fn likely(start: &[u8]) -> Option<&'static str> {
    certain(start).or(match start.trim_ascii_start() {
        [] => Some("it is empty"),
        [b'<', b'!' | b'?' | b'A'..=b'Z' | b'a'..=b'z', ..] => Some(WEB_PAGE),
        [0, 0, 0, 0, 0, 0, 0, 0, ..] => {
            Some("it begins with zeros, as a download does that did not finish")
        }
        _ => REPLIES
            .iter()
            .any(|reply| begins(start, reply))
            .then_some(ERROR_REPLY),
    })
}

/// Why `text` is not JSON.
pub fn instead_of_json(text: &[u8], cause: &serde_json::Error) -> String {
    match likely(text) {
        Some(what) => what.to_owned(),
        None if cause.is_eof() => format!("{UNFINISHED}: {cause}"),
        None => cause.to_string(),
    }
}
