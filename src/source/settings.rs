//! The hub's environment variables, read as the Python client reads them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};

use super::oidc::Oidc;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\w+|\{[^}]*\})").expect("the pattern is a constant"));

/// Not `Debug`, since it holds the token.
pub struct Settings {
    pub endpoint: String,
    pub token: Option<String>,
    /// Where it gives a token, that comes before `token`.
    pub oidc: Option<Oidc>,
    pub cache: PathBuf,
    pub offline: bool,
    pub uses_xet: bool,
    /// How long the hub may stay silent.
    pub timeout: Duration,
}

impl Settings {
    pub fn from_environment() -> Self {
        Self::read(|name| std::env::var(name).ok())
    }

    /// For a cache that stands alone, with no hub behind it.
    pub fn of_cache(cache: PathBuf) -> Self {
        Self {
            cache,
            offline: true,
            ..Self::read(|_| None)
        }
    }

    fn read(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| {
            let value = lookup(name).map(|value| value.trim().to_owned());
            value.filter(|value| !value.is_empty())
        };
        let first = |names: &[&str]| names.iter().find_map(|name| variable(name));
        let is_set = |names: &[&str]| {
            first(names).is_some_and(|v| ["1", "ON", "YES", "TRUE"].contains(&&*v.to_uppercase()))
        };
        let user_home = std::env::home_dir().unwrap_or_default();
        let path = |names: &[&str]| {
            let value = first(names)?;
            // An env file or a pod's spec passes `$HOME` on as it is written.
            let value = VARIABLE.replace_all(&value, |found: &Captures| {
                lookup(found[1].trim_matches(['{', '}'])).unwrap_or_else(|| found[0].to_owned())
            });
            let path = Path::new(&*value);
            Some(
                path.strip_prefix("~")
                    .map_or(path.to_owned(), |rest| user_home.join(rest)),
            )
        };

        let home = path(&["HF_HOME"]).unwrap_or_else(|| {
            let caches = path(&["XDG_CACHE_HOME"]).unwrap_or_else(|| user_home.join(".cache"));
            caches.join("huggingface")
        });
        let saved_token = || {
            let file = path(&["HF_TOKEN_PATH"]).unwrap_or_else(|| home.join("token"));
            let token = std::fs::read_to_string(file).ok()?.trim().to_owned();
            (!token.is_empty()).then_some(token)
        };
        let token = first(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).or_else(saved_token);
        let token = token.map(|token| token.replace(['\r', '\n'], ""));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
        let seconds = |name| {
            variable(name)?
                .parse()
                .ok()
                .filter(|s| (1..=86_400).contains(s))
        };
        let for_files = seconds("HF_HUB_DOWNLOAD_TIMEOUT").unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let oidc = variable("HF_OIDC_RESOURCE").map(|resource| Oidc {
            resource,
            id_token: variable("HF_OIDC_ID_TOKEN"),
            issuer: variable("ACTIONS_ID_TOKEN_REQUEST_URL")
                .zip(variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")),
        });
        let sends_tokens = !is_set(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]);
        Self {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: token.filter(|_| sends_tokens),
            oidc: oidc.filter(|_| sends_tokens),
            cache: path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).unwrap_or(home.join("hub")),
            offline: is_set(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]),
            uses_xet: !is_set(&["HF_HUB_DISABLE_XET"]),
            timeout: Duration::from_secs(
                for_files.max(seconds("HF_HUB_ETAG_TIMEOUT").unwrap_or(0)),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(variables: &[(&str, &str)]) -> Settings {
        let find = |name: &str| variables.iter().find(|(key, _)| *key == name);
        Settings::read(|name| find(name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn the_most_specific_cache_variable_wins() {
        let all = [
            ("HF_HUB_CACHE", "/a"),
            ("HF_HOME", "/b"),
            ("XDG_CACHE_HOME", "/c"),
        ];
        assert_eq!(settings(&all).cache, PathBuf::from("/a"));
        assert_eq!(settings(&all[1..]).cache, PathBuf::from("/b/hub"));
        assert_eq!(
            settings(&all[2..]).cache,
            PathBuf::from("/c/huggingface/hub")
        );
    }

    #[test]
    fn a_path_has_its_variables_and_its_tilde_expanded() {
        let cache = |value| settings(&[("HF_HUB_CACHE", value), ("DATA", "/d")]).cache;
        assert_eq!(cache("$DATA/a${DATA}b"), PathBuf::from("/d/a/db"));
        assert_eq!(cache("/$UNSET/~"), PathBuf::from("/$UNSET/~"));
        assert_eq!(cache("~"), std::env::home_dir().unwrap());
    }

    #[test]
    fn the_longer_timeout_holds() {
        let seconds = |variables: &[_]| settings(variables).timeout.as_secs();
        assert_eq!(seconds(&[("HF_HUB_ETAG_TIMEOUT", "900")]), 900);
        assert_eq!(seconds(&[("HF_HUB_ETAG_TIMEOUT", "2")]), 30);
        assert_eq!(seconds(&[("HF_HUB_DOWNLOAD_TIMEOUT", "2")]), 2);
    }

    #[test]
    fn offline_takes_the_python_spellings() {
        for (value, offline) in [("1", true), ("yes", true), ("True", true), ("0", false)] {
            assert_eq!(settings(&[("HF_HUB_OFFLINE", value)]).offline, offline);
        }
    }

    #[test]
    fn the_token_comes_from_the_variable_and_then_the_file() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("token"), "saved\n").unwrap();
        let home = ("HF_HOME", home.path().to_str().unwrap());
        let token = |variables: &[_]| settings(variables).token;
        assert_eq!(token(&[home]).as_deref(), Some("saved"));
        assert_eq!(
            token(&[home, ("HF_TOKEN", "s\r\net")]).as_deref(),
            Some("set")
        );
        assert_eq!(token(&[home, ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]), None);
    }
}
