//! Requests to the hub: commits, listings, small files and byte ranges.
//!
//! hf-hub is not used here, because it drops the LFS digests from a listing and takes any reply
//! to a ranged request on trust.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::{Client as Http, Response};
use reqwest::{StatusCode, Url, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::settings::Settings;
use super::{Entry, Listing, is_inside};
use crate::error::{Error, Result};
use crate::pair::{RepoId, is_commit};
use crate::support::digest::Digest;

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MOST_JSON_BYTES: u64 = 64 << 20;
const MOST_PAGES: usize = 1000;
/// From a server that ignores Range, only the start of a file is worth reading up to.
const MOST_SKIPPED_BYTES: u64 = 1 << 20;

pub struct Client {
    pub settings: Settings,
    /// Built on first use: a warm, pinned run needs no connection and no certificates.
    http: OnceLock<Result<Http>>,
}

#[derive(Deserialize)]
struct TreeItem {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(flatten)]
    blob: Blob,
    lfs: Option<Blob>,
}

#[derive(Deserialize)]
struct Blob {
    #[serde(default)]
    oid: String,
    #[serde(default)]
    size: u64,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            http: OnceLock::new(),
        }
    }

    pub fn commit(&self, repo: &RepoId, revision: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Info {
            sha: String,
        }
        let what = format!("{repo}@{revision}");
        let url = self.url([
            "api",
            "models",
            &repo.owner,
            &repo.name,
            "revision",
            revision,
        ])?;
        let Info { sha } = json(self.get(&url, None, &what)?, &what)?;
        if !is_commit(&sha) {
            return Err(bad_reply(&what, "it names no commit"));
        }
        Ok(sha.to_ascii_lowercase())
    }

    pub fn listing(&self, repo: &RepoId, commit: &str) -> Result<Listing> {
        let what = format!("{repo}@{commit}");
        let mut url = self.url(["api", "models", &repo.owner, &repo.name, "tree", commit])?;
        url.set_query(Some("recursive=true"));
        let mut listing = Listing::new();
        for _ in 0..MOST_PAGES {
            let response = self.get(&url, None, &what)?;
            let next_query = next_page_query(&response);
            for item in json::<Vec<TreeItem>>(response, &what)? {
                if item.kind == "file" && is_inside(&item.path) {
                    let Blob { oid, size } = item.lfs.unwrap_or(item.blob);
                    let digest = Digest::from_hex(&oid);
                    listing.insert(item.path, Entry { size, digest });
                }
            }
            match next_query {
                // Only the query is taken, so the token cannot be led to another host.
                Some(query) => url.set_query(Some(&query)),
                None => return Ok(listing),
            }
        }
        Err(bad_reply(&what, "its listing does not end"))
    }

    /// Reads `range` of a file of `size` bytes; the whole of it needs no Range header.
    pub fn bytes(
        &self,
        (repo, commit): (&RepoId, &str),
        file: &str,
        size: u64,
        range: Range<u64>,
    ) -> Result<Vec<u8>> {
        let what = format!("{file} of {repo}");
        let route = [&*repo.owner, &repo.name, "resolve", commit];
        let url = self.url(route.into_iter().chain(file.split('/')))?;
        let partial = (range != (0..size)).then(|| format!("{}-{}", range.start, range.end - 1));
        let mut response = self.get(&url, partial.as_deref(), &what)?;
        let lost = |cause: io::Error| unreachable(&what, &cause);

        if let Some(asked) = partial {
            let sent = header_text(&response, header::CONTENT_RANGE);
            if response.status() == StatusCode::PARTIAL_CONTENT {
                if sent != Some(&format!("bytes {asked}/{size}")) {
                    return Err(bad_reply(&what, "it holds other bytes than were asked for"));
                }
            } else if response.content_length() == Some(size) && range.start <= MOST_SKIPPED_BYTES {
                io::copy(&mut (&mut response).take(range.start), &mut io::sink()).map_err(lost)?;
            } else {
                return Err(bad_reply(&what, "the server ignores Range requests"));
            }
        }
        let length = range.end - range.start;
        let mut bytes = Vec::new();
        (response.take(length).read_to_end(&mut bytes)).map_err(lost)?;
        if bytes.len() as u64 != length {
            return Err(bad_reply(&what, "it is shorter than the listing says"));
        }
        Ok(bytes)
    }

    pub fn require_online(&self, what: &str) -> Result<()> {
        if self.settings.offline {
            let message = format!("{what} is not in the cache, and draftlock is offline");
            let help = "run the same command once without --offline and HF_HUB_OFFLINE";
            return Err(Error::unavailable(message).help(help));
        }
        Ok(())
    }

    fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Result<Url> {
        let bad = || Error::input("HF_ENDPOINT is not an http(s) address");
        let mut url = Url::parse(&self.settings.endpoint).map_err(|_| bad())?;
        let mut path = url.path_segments_mut().map_err(|()| bad())?;
        path.pop_if_empty().extend(segments);
        drop(path);
        Ok(url)
    }

    fn http(&self) -> Result<&Http> {
        let build = || {
            Http::builder()
                .user_agent(concat!("draftlock/", env!("CARGO_PKG_VERSION")))
                .timeout(self.settings.timeout)
                .build()
                .map_err(|cause| unreachable("anything", &cause))
        };
        self.http.get_or_init(build).as_ref().map_err(Error::clone)
    }

    /// A successful GET, tried again while the failure may pass.
    fn get(&self, url: &Url, range: Option<&str>, what: &str) -> Result<Response> {
        self.require_online(what)?;
        let mut attempt = 1;
        loop {
            let mut request = self.http()?.get(url.clone());
            request = request.header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = &self.settings.token {
                // reqwest drops this header when a redirect leaves the host or port.
                request = request.bearer_auth(token);
            }
            if let Some(range) = range {
                request = request.header(header::RANGE, format!("bytes={range}"));
            }
            let more = attempt < ATTEMPTS;
            let asked_pause = match request.send() {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) if more && may_pass(response.status()) => retry_after(&response),
                Ok(response) => return Err(self.refusal(response.status(), what)),
                Err(cause) if more && !cause.is_timeout() && !cause.is_builder() => None,
                Err(cause) => return Err(unreachable(what, &cause.without_url())),
            };
            let pause = asked_pause.unwrap_or(FIRST_PAUSE * 2u32.pow(attempt - 1));
            std::thread::sleep(pause.min(LONGEST_PAUSE));
            attempt += 1;
        }
    }

    pub fn refusal(&self, status: StatusCode, what: &str) -> Error {
        let message = format!("the hub answered {status} for {what}");
        let token = match self.settings.token {
            Some(_) => "check that HF_TOKEN is valid and has access",
            None => "set HF_TOKEN",
        };
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Error::unavailable(message).help(format!(
                    "check the name; for a gated or private repository, ask for access on its \
                     page and {token}; for a folder, begin the path with ./"
                ))
            }
            StatusCode::NOT_FOUND => Error::unavailable(message).help(format!(
                "check the name and the revision; for a private repository, {token}; for a \
                 folder, begin the path with ./"
            )),
            _ => Error::environment(message).help("try again later"),
        }
    }
}

fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
}

fn header_text(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = header_text(response, header::RETRY_AFTER)?.trim().parse();
    seconds.ok().map(Duration::from_secs)
}

fn next_page_query(response: &Response) -> Option<String> {
    let mut links = header_text(response, header::LINK)?.split(',');
    let next = links.find(|link| link.replace('"', "").contains("rel=next"))?;
    let (address, _) = next.split_once('>')?;
    Some(address.split_once('?')?.1.to_owned())
}

fn json<T: DeserializeOwned>(response: Response, what: &str) -> Result<T> {
    let body = io::BufReader::new(response.take(MOST_JSON_BYTES));
    serde_json::from_reader(body).map_err(|cause| match cause.is_io() {
        true => unreachable(what, &cause),
        false => bad_reply(what, "it is not the JSON that a hub sends"),
    })
}

pub fn bad_reply(what: &str, cause: &str) -> Error {
    Error::environment(format!("the hub's reply for {what} is unusable: {cause}"))
        .help("try again; if it goes on, check HF_ENDPOINT and any proxy on the way")
}

/// Names the innermost cause: the outer ones say little, and may hold a signed URL.
pub fn unreachable(what: &str, cause: &dyn std::error::Error) -> Error {
    let mut cause = cause;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    Error::environment(format!("cannot fetch {what} from the hub: {cause}"))
        .help("check the network and HF_ENDPOINT, or work from the cache with --offline")
}
