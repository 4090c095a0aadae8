//! Where a server is, and the key to it. Only the host, port and path are ever shown.

use std::fmt;

use reqwest::Url;

use crate::error::{Error, Result};

/// What is pasted from a client's settings or a `curl` line, the longest first.
const API_PATHS: [&str; 4] = [
    "/v1/chat/completions",
    "/v1/completions",
    "/v1/models",
    "/v1",
];

#[derive(Clone)]
pub struct Address {
    /// A user and password in it are sent as basic authentication.
    url: Url,
    pub(super) key: Option<String>,
    pub(super) key_variable: &'static str,
}

impl Address {
    /// The errors leave out `text`, which may hold a password.
    pub fn parse(flag: &str, text: &str, key_variable: &'static str) -> Result<Self> {
        let text = match text.trim() {
            whole if whole.contains("://") => whole.to_owned(),
            host => format!("http://{host}"),
        };
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.query().is_none()
                && url.fragment().is_none()
                // A `/` in a password would make a path of the rest of it.
                && !url.path().contains('@')
        };
        let mut url = Url::parse(&text).ok().filter(is_usable).ok_or_else(|| {
            Error::input(format!("{flag} is not an http(s) address without a query")).help(format!(
                "write it as http://localhost:30000, and put an API key in {key_variable}"
            ))
        })?;
        let path = url.path().trim_end_matches('/').to_owned();
        let root = API_PATHS.iter().find_map(|end| path.strip_suffix(end));
        url.set_path(root.unwrap_or(&path));

        let key = std::env::var(key_variable).ok();
        let key = key.map(|key| key.trim().to_owned());
        if key.iter().any(|key| key.contains(char::is_control)) {
            let message = format!("{key_variable} holds a control character");
            return Err(Error::input(message));
        }
        Ok(Self {
            url,
            key: key.filter(|key| !key.is_empty()),
            key_variable,
        })
    }

    pub(super) fn of(&self, route: &str) -> String {
        format!("{}{route}", self.url.as_str().trim_end_matches('/'))
    }

    /// For words of the server's, which may repeat what it was sent.
    pub(super) fn without_secrets(&self, text: &str) -> String {
        let secrets = [self.key.as_deref(), self.url.password()];
        secrets
            .into_iter()
            .flatten()
            .fold(text.to_owned(), |text, secret| {
                text.replace(secret, "REDACTED")
            })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        write!(f, "{origin}{}", self.url.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Option<String> {
        let address = Address::parse("--server", text, "DRAFTLOCK_UNSET").ok()?;
        Some(format!("{address:?}"))
    }

    #[test]
    fn an_address_is_read_as_it_is_pasted_and_shown_without_credentials() {
        for text in [
            "localhost:8000",
            "http://localhost:8000/v1/",
            "http://me:secret@localhost:8000/v1/chat/completions",
        ] {
            assert_eq!(shown(text).unwrap(), "http://localhost:8000");
        }
        assert_eq!(shown("https://a.test/b/v1").unwrap(), "https://a.test/b");
        for text in ["", "ftp://a.test", "a.test?key=1", "me:1/x@a.test"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }
}
