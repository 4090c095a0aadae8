//! A hub on the loopback interface that notes every request and counts the bytes that it sends.

mod api;
mod files;
mod wire;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use sha2::{Digest, Sha256};

use self::wire::Reply;
use super::model::{Files, Model};

pub struct Hub {
    pub endpoint: String,
    shared: Arc<Shared>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub to_cdn: bool,
    range: Option<(usize, usize)>,
    pub authorization: Option<String>,
    pub body: String,
    pub status: u16,
    pub bytes_sent: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// Answers the next so many requests with 503.
    Busy(usize),
    /// Answers the next request for a file with 429, and asks for a pause of so many seconds.
    LimitsRate(u64),
    /// Answers the next so many requests for weights with 429.
    ThrottlesWeights(usize),
    /// Hangs up before the body of any range that goes beyond this byte.
    HangsUpBeyond(usize),
    NeedsToken(&'static str),
    /// Answers every request with this status, `X-Error-Code` and `X-Error-Message`.
    Refuses(u16, &'static str, &'static str),
    /// Hangs up halfway through the next so many replies whose paths hold this.
    HangsUp(usize, &'static str),
    /// Whole downloads of weights have a wrong last byte.
    CorruptsWeights,
    ShiftsRanges,
    IgnoresRanges,
    /// Sends a web page with this status for the files whose names end so.
    ErrorPage(u16, &'static str),
    /// Answers every request itself, with this status and media type and none of the hub's headers.
    Gateway(u16, &'static str),
    /// Sends zeros for every byte of weights from this one on.
    HollowFrom(usize),
    /// Leaves the files whose names end so out of its listings.
    Omits(&'static str),
    /// Hangs up halfway through one download of weights, and before every later one.
    GoesDown,
    /// Each of the CDN's addresses works once.
    AddressesExpire,
    /// The CDN redirects to another of its own addresses.
    CdnRedirects,
    /// Offers weights through Xet, and then refuses the token for it.
    OffersXet,
    /// Answers no request for weights or a config until so many wait together.
    Gathers(usize),
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    gathered: Condvar,
}

#[derive(Default)]
struct State {
    /// Repository, commit and files; a repository's last entry is its `main`.
    commits: Vec<(String, String, Files)>,
    /// The commit of each revision but `main`, by its name in a URL.
    refs: BTreeMap<String, String>,
    /// From the old name to the new.
    renamed: BTreeMap<String, String>,
    /// The token that opens each gated repository.
    gated: BTreeMap<String, &'static str>,
    /// The CDN's endpoint, once the hub acts like the real one.
    cdn: Option<String>,
    requests: Vec<Request>,
    quirk: Option<Quirk>,
    waiting: usize,
    stopped: bool,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Hub {
    /// It begins as a plain mirror, which lists files in pages and serves them itself.
    pub fn start() -> Self {
        let shared = Arc::default();
        Self {
            endpoint: wire::listen(&shared, false),
            shared,
        }
    }

    /// Lists files with the commit, and redirects: weights to a CDN on another port, and small
    /// files to a relative address.
    pub fn act_like_the_real_one(&self) {
        self.state().cdn = Some(wire::listen(&self.shared, true));
    }

    /// Moves `main` to a new commit, and gives that.
    pub fn publish(&self, repo: &str, model: &Model) -> String {
        self.publish_files(repo, model.files())
    }

    pub fn publish_files(&self, repo: &str, files: Files) -> String {
        let commits = &mut self.state().commits;
        let commit = sha256(format!("{repo} {}", commits.len()))[..40].to_owned();
        commits.push((repo.to_owned(), commit.clone(), files));
        commit
    }

    pub fn tag(&self, name: &str, commit: &str) {
        self.state()
            .refs
            .insert(name.replace('/', "%2F"), commit.to_owned());
    }

    /// Forgets a commit, as a force-push or a deletion does.
    pub fn forget(&self, commit: &str) {
        // It keeps its place, since the count of commits makes the next one's id.
        let mut state = self.state();
        let gone = state.commits.iter_mut().filter(|(_, own, _)| own == commit);
        gone.for_each(|(repo, ..)| repo.clear());
    }

    /// Serves other files under the same commit, as a faulty mirror might.
    pub fn falsify(&self, commit: &str, model: &Model) {
        let mut state = self.state();
        let own = state.commits.iter_mut().filter(|(_, own, _)| own == commit);
        own.for_each(|(.., files)| *files = model.files());
    }

    /// From now on it hangs up on everyone. It keeps its port, which another test's hub could take.
    pub fn stop(&self) {
        self.state().stopped = true;
    }

    pub fn rename(&self, old: &str, new: &str) {
        let mut state = self.state();
        for (repo, ..) in state.commits.iter_mut().filter(|(repo, ..)| repo == old) {
            new.clone_into(repo);
        }
        state.renamed.insert(old.to_owned(), new.to_owned());
    }

    /// Without `token`, the files are refused and the API hides the digests of the weights.
    pub fn gate(&self, repo: &str, token: &'static str) {
        self.state().gated.insert(repo.to_owned(), token);
    }

    pub fn behave(&self, quirk: impl Into<Option<Quirk>>) {
        self.state().quirk = quirk.into();
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().requests)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }
}

impl Request {
    fn bears(&self, token: &str) -> bool {
        self.authorization == Some(format!("Bearer {token}"))
    }
}

impl State {
    fn reply(&mut self, request: &Request) -> Option<Reply> {
        match &mut self.quirk {
            Some(Quirk::Busy(left @ 1..)) => {
                *left -= 1;
                return Some(Reply::empty(503).with("Retry-After", 0));
            }
            Some(Quirk::ThrottlesWeights(left @ 1..)) if request.range.is_some() => {
                *left -= 1;
                return Some(Reply::empty(429).with("Retry-After", 0));
            }
            Some(Quirk::Refuses(status, code, message)) => {
                let reply = Reply::empty(*status).with("X-Error-Code", code);
                return Some(reply.with("X-Error-Message", message));
            }
            Some(Quirk::Gateway(status, media_type)) => {
                return Some(Reply::new(*status, "no route").with("Content-Type", media_type));
            }
            Some(Quirk::NeedsToken(token)) if request.path == "/oauth/token" => {
                return Some(if request.body.contains(r#""subject_token":"the-job""#) {
                    Reply::new(200, format!(r#"{{"access_token": "{token}"}}"#))
                } else {
                    Reply::empty(400)
                });
            }
            _ if request.path.starts_with("/id-token?v=1&audience=http")
                && request.bears("runner") =>
            {
                return Some(Reply::new(200, r#"{"value": "the-job"}"#));
            }
            Some(Quirk::LimitsRate(seconds)) if request.path.contains("/resolve/") => {
                let reply = Reply::empty(429).with("Retry-After", *seconds);
                self.quirk = None;
                return Some(reply);
            }
            Some(Quirk::NeedsToken(token)) if !request.to_cdn && !request.bears(token) => {
                return Some(Reply::empty(401));
            }
            _ => {}
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        // A redirect puts `/~MARK` before the path that it came from.
        let mut parts = path
            .trim_start_matches("/api/models")
            .split('/')
            .skip(1)
            .skip_while(|part| part.starts_with('~'));
        let name = format!("{}/{}", parts.next()?, parts.next()?);
        let verb = parts.next()?;
        let revision = parts.next()?;
        let revision = self.refs.get(revision).map_or(revision, String::as_str);
        if let Some(new) = self.renamed.get(&name) {
            return Some(Reply::redirect(307, request.path.replacen(&name, new, 1)));
        }
        let (_, commit, files) = self.commits.iter().rfind(|(repo, commit, _)| {
            *repo == name && (revision == "main" || commit.starts_with(revision))
        })?;
        let is_shut_out = !request.to_cdn
            && self
                .gated
                .get(&name)
                .is_some_and(|token| !request.bears(token));
        let with_files = self.cdn.is_some() && query == "blobs=true";
        let listed = || {
            let mut listed = files.clone();
            listed.retain(
                |name, _| !matches!(self.quirk, Some(Quirk::Omits(end)) if name.ends_with(end)),
            );
            listed
        };
        Some(match verb {
            "revision" => {
                let files = with_files.then(listed);
                let is_gated = self.gated.contains_key(&name);
                api::info(&name, commit, files.as_ref(), is_gated, is_shut_out)
            }
            "tree" => api::tree(&listed(), query, is_shut_out),
            _ if is_shut_out => Reply::empty(request.authorization.as_ref().map_or(401, |_| 403))
                .with("X-Error-Code", "GatedRepo"),
            _ => {
                let (name, bytes) = files.get_key_value(&parts.collect::<Vec<_>>().join("/"))?;
                self.redirect(request, name)
                    .unwrap_or_else(|| self.file(request, name, bytes))
                    .with("X-Repo-Commit", commit)
            }
        })
    }
}
