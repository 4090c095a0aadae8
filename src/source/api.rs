//! What the hub's API says of a repository: its commit, its name and its files.
//!
//! hf-hub is not used here, because it drops the LFS digests from a listing.

use std::io::{BufReader, Read};

use reqwest::blocking::Response;
use reqwest::{Url, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::client::{Ask, Client};
use super::failure::{Reading, bad_reply, broke_off};
use super::headers::header_text;
use super::listing::{Entry, Listing, is_inside};
use crate::error::{Error, Result};
use crate::pair::{RepoId, is_commit};
use crate::support::digest::{Digest, is_hex};

const MOST_JSON_BYTES: u64 = 64 << 20;
const MOST_PAGES: usize = 1000;
/// The hub cuts a long list of siblings short without saying so.
const MOST_TRUSTED_SIBLINGS: usize = 1000;

pub struct Description {
    pub commit: String,
    pub name: Option<RepoId>,
    /// Whether it is gated or private.
    pub is_restricted: bool,
    /// Absent where the reply does not list every file in full; `listing` then does.
    pub listing: Option<Listing>,
}

#[derive(Deserialize)]
struct Info {
    sha: String,
    id: Option<String>,
    private: Option<bool>,
    /// False, or the way in which access is given.
    gated: Option<serde_json::Value>,
    siblings: Option<Vec<Item>>,
}

/// A file, as either the tree or the list of siblings spells it.
#[derive(Deserialize)]
struct Item {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(alias = "rfilename")]
    path: String,
    #[serde(alias = "blobId")]
    oid: Option<String>,
    size: Option<u64>,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: Option<String>,
    sha256: Option<String>,
    size: Option<u64>,
}

pub fn describe(client: &Client, repo: &RepoId, revision: &str) -> Result<Description> {
    let what = format!("{repo}@{revision}");
    let url = address(client, repo, ["revision", revision], "blobs=true")?;
    let info: Info = client.get(&url, Ask::Whole, &what, |reply| json(reply, &what))?;
    let commit = info.sha.to_ascii_lowercase();
    if is_hex(&commit, 64) {
        let message = format!("{what} is in a SHA-256 repository, which draftlock cannot pin");
        return Err(Error::environment(message).help("download the model, and name its folder"));
    }
    if !is_commit(&commit) {
        return Err(bad_reply(&what, "it names no commit"));
    }
    // A mirror may answer for a commit with its copy of the reply for a branch.
    let is_other_commit = is_commit(revision) && commit != revision;
    let siblings = info.siblings.filter(|items| {
        !is_other_commit
            && (1..MOST_TRUSTED_SIBLINGS).contains(&items.len())
            && items
                .iter()
                .all(|item| item.size.is_some() && item.oid.is_some())
    });
    Ok(Description {
        commit: if is_other_commit {
            revision.to_owned()
        } else {
            commit
        },
        // Where a mirror does not say, what can be read with no token is public.
        is_restricted: info.private == Some(true)
            || info
                .gated
                .map_or(client.token().is_some(), |gated| gated != false),
        name: info.id.as_deref().and_then(RepoId::parse),
        listing: siblings.map(|items| items.into_iter().filter_map(Item::file).collect()),
    })
}

pub fn listing(client: &Client, repo: &RepoId, commit: &str) -> Result<Listing> {
    let what = format!("{repo}@{commit}");
    let mut url = address(client, repo, ["tree", commit], "recursive=true")?;
    let mut listing = Listing::new();
    for _ in 0..MOST_PAGES {
        let page = |reply| Ok((next_page_query(&reply), json::<Vec<Item>>(reply, &what)?));
        let (next_query, items) = client.get(&url, Ask::Whole, &what, page)?;
        listing.extend(items.into_iter().filter_map(Item::file));
        match next_query {
            // Only the query is taken, since a mirror's links may name the hub behind it.
            Some(query) => url.set_query(Some(&query)),
            // Even a new repository has a .gitattributes.
            None if listing.is_empty() => return Err(bad_reply(&what, "it lists no files")),
            None => return Ok(listing),
        }
    }
    Err(bad_reply(&what, "its listing does not end"))
}

impl Item {
    fn file(self) -> Option<(String, Entry)> {
        let is_file = self.kind.is_none_or(|kind| kind == "file") && is_inside(&self.path);
        let (hex, size) = match self.lfs {
            Some(large) => (large.sha256.or(large.oid), large.size.or(self.size)),
            None => (self.oid, self.size),
        };
        let entry = Entry {
            size: size.unwrap_or(0),
            digest: hex.as_deref().and_then(Digest::from_hex),
        };
        is_file.then_some((self.path, entry))
    }
}

fn address(client: &Client, repo: &RepoId, route: [&str; 2], query: &str) -> Result<Url> {
    let model = ["api", "models", &repo.owner, &repo.name];
    let mut url = client.url(model.into_iter().chain(route))?;
    url.set_query(Some(query));
    Ok(url)
}

fn next_page_query(response: &Response) -> Option<String> {
    let mut links = header_text(response, header::LINK)?.split(',');
    let next = links.find(|link| link.replace('"', "").contains("rel=next"))?;
    let (address, _) = next.split_once('>')?;
    Some(address.split_once('?')?.1.to_owned())
}

fn json<T: DeserializeOwned>(response: Response, what: &str) -> Reading<T> {
    let body = BufReader::new(response.take(MOST_JSON_BYTES));
    serde_json::from_reader(body).map_err(|cause| {
        if cause.is_io() {
            broke_off(what, &cause)
        } else {
            bad_reply(what, "it is not the JSON that a hub sends").into()
        }
    })
}
