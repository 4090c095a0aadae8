//! The hub's failures, in words that say what to do.

use reqwest::StatusCode;
use reqwest::blocking::Response;

use super::headers::{header_text, is_of_type};
use super::retry;
use crate::error::{Error, ErrorKind};

const MOST_QUOTED_CHARACTERS: usize = 300;

pub type Reading<T> = Result<T, Unread>;

/// Why a successful reply gave nothing.
pub enum Unread {
    /// Another request may do better.
    BrokeOff(Error),
    Unusable(Error),
}

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        Self::Unusable(error)
    }
}

/// Only the hub's own no is `Unavailable`: a CDN's says nothing about the repository, and nor does
/// the refusal of a token or of more traffic.
pub fn refusal(response: &Response, from_hub: bool, token: Option<&str>, what: &str) -> Error {
    let status = response.status();
    if !from_hub {
        return Error::environment(format!("the hub's CDN answered {status} for {what}"))
            .help("try again; if it goes on, check any proxy or firewall on the way");
    }
    let code = header_text(response, "x-error-code").unwrap_or_default();
    let reason = header_text(response, "x-error-message").unwrap_or_default();
    if is_of_type(response, "text/html") && code.is_empty() && reason.is_empty() {
        let message = format!("a web page with the status {status} came in place of {what}");
        return Error::environment(message).help(
            "it is not the hub's own answer; try again, and check HF_ENDPOINT, HF_TOKEN and any \
             proxy on the way",
        );
    }
    let message = format!(
        "the hub answered {status} for {what}{}",
        quoted(reason, token)
    );
    let has_token = token.is_some();
    let token = if has_token {
        "check that HF_TOKEN is valid and has access"
    } else {
        "set HF_TOKEN"
    };
    let error = match status {
        _ if code == "EgressLimitReached" => Error::environment(message)
            .help("the account has used up its downloads; work from the cache with --offline"),
        _ if reason == "Invalid credentials in Authorization header" => Error::environment(message)
            .help("the token is wrong or has expired; replace HF_TOKEN, or run `hf auth login`"),
        _ if reason == "Access to this resource is disabled." => {
            Error::unavailable(message).help("no token opens it; use a copy of the model")
        }
        StatusCode::NOT_FOUND if code == "RevisionNotFound" => Error::not_found(message)
            .help("the repository is there, and has no such branch, tag or commit"),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if code == "GatedRepo" => {
            Error::unavailable(format!("{message}: the repository is gated")).help(format!(
                "ask for access on the repository's page on the hub, and {token}"
            ))
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Error::unavailable(message).help(format!(
                "check the name; for a gated or private repository, ask for access on its page \
                 and {token}; for a folder, begin the path with ./"
            ))
        }
        StatusCode::NOT_FOUND => Error::not_found(message).help(format!(
            "check the name and the revision; for a private repository, {token}; for a folder, \
             begin the path with ./"
        )),
        _ => {
            let when = retry::asked_pause(response)
                .map_or("later".to_owned(), |p| format!("in {} s", p.as_secs()));
            let remedy = match status {
                StatusCode::TOO_MANY_REQUESTS if !has_token => {
                    ", or set HF_TOKEN for a higher limit"
                }
                _ => "",
            };
            Error::environment(message).help(format!("try again {when}{remedy}"))
        }
    };
    // The hub gives a reason. A bare status may be a mirror's, or that of a gateway in an outage.
    let is_from_the_hub = !(code.is_empty() && reason.is_empty());
    Error {
        is_not_found: error.is_not_found && is_from_the_hub,
        is_lasting: error.kind == ErrorKind::Unavailable && is_from_the_hub,
        ..error
    }
}

/// A refusal that the job's identity might have avoided says nothing about the repository.
pub fn no_oidc_token(refusal: &Error, cause: &str) -> Error {
    let message = format!(
        "{}, and HF_OIDC_RESOURCE gave no token: {cause}",
        refusal.message
    );
    Error::environment(message).help(
        "give a GitHub job `id-token: write`, or set HF_OIDC_ID_TOKEN, and check the trusted \
         publisher on the hub; or set HF_TOKEN",
    )
}

/// The hub's own words, which a mirror may have put the request's headers into.
fn quoted(reason: &str, token: Option<&str>) -> String {
    let reason = token.map_or(reason.to_owned(), |token| reason.replace(token, "REDACTED"));
    if reason.is_empty() {
        reason
    } else {
        format!(" (\"{reason:.MOST_QUOTED_CHARACTERS$}\")")
    }
}

pub fn broke_off(what: &str, cause: &dyn std::error::Error) -> Unread {
    Unread::BrokeOff(unreachable(what, cause))
}

pub fn bad_reply(what: &str, cause: &str) -> Error {
    Error::environment(format!("the hub's reply for {what} is unusable: {cause}"))
        .help("try again; if it goes on, check HF_ENDPOINT and any proxy on the way")
}

pub fn wrong_digest(what: &str) -> Error {
    bad_reply(what, "it does not have the digest that the hub lists")
}

pub fn damaged_in_the_cache(what: &str) -> Error {
    Error::environment(format!(
        "the cached {what} is damaged: it does not have the digest that the hub lists"
    ))
    .help("delete it from the cache, and download it again")
}

pub fn ranges_ignored(what: &str) -> Error {
    Error::environment(format!(
        "cannot read a part of {what} without downloading it: the server ignores Range requests"
    ))
    .help("set HF_ENDPOINT to a hub that serves ranges, or download the model and name its folder")
}

/// Names the innermost cause: the outer ones say little, and may hold a signed URL.
pub fn unreachable(what: &str, cause: &dyn std::error::Error) -> Error {
    let mut cause = cause;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    let help = if cause.to_string().contains("certificate") {
        "if the hub or a proxy has a certificate authority of its own, set SSL_CERT_FILE to a \
             file that holds it; REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE are not read"
    } else {
        "check the network and HF_ENDPOINT, or work from the cache with --offline"
    };
    Error::environment(format!("cannot fetch {what} from the hub: {cause}")).help(help)
}
