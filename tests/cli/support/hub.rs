//! A hub on the loopback interface that notes every request and counts the bytes that it sends.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::model::{Files, Model};

/// Small, so that every listing has several pages.
const PAGE: usize = 3;

pub struct Hub {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    range: Option<(usize, usize)>,
    authorization: Option<String>,
    pub bytes_sent: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// Answers the next so many requests with 503.
    Busy(usize),
    NeedsToken(&'static str),
    /// Whole downloads of weights have a wrong last byte.
    CorruptsWeights,
    ShiftsRanges,
}

#[derive(Default)]
struct State {
    /// Repository, commit and files; a repository's last entry is its `main`.
    commits: Vec<(String, String, Files)>,
    requests: Vec<Request>,
    quirk: Option<Quirk>,
}

/// The status, further headers and the body.
type Reply = (u16, String, Vec<u8>);

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn object_id(name: &str, bytes: &[u8]) -> String {
    match name.ends_with(".safetensors") {
        true => sha256(bytes),
        false => hex::encode(Sha1::digest(
            [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
        )),
    }
}

impl Hub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = Arc::clone(&hub.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        hub
    }

    /// Moves `main` to a new commit, and gives that.
    pub fn publish(&self, repo: &str, model: &Model) -> String {
        let commits = &mut self.state.lock().unwrap().commits;
        let commit = sha256(format!("{repo} {}", commits.len()))[..40].to_owned();
        commits.push((repo.to_owned(), commit.clone(), model.files()));
        commit
    }

    pub fn behave(&self, quirk: impl Into<Option<Quirk>>) {
        self.state.lock().unwrap().quirk = quirk.into();
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name));
    let range = header("range: bytes=").and_then(|range| range.split_once('-'));
    let mut words = lines.first()?.split(' ').map(str::to_owned);
    let mut request = Request {
        method: words.next()?,
        path: words.next()?,
        range: range.map(|(from, to)| (from.parse().unwrap(), to.parse().unwrap())),
        authorization: header("authorization: ").map(str::to_owned),
        bytes_sent: 0,
    };

    let mut state = state.lock().unwrap();
    let (status, headers, body) = state
        .reply(&request)
        .unwrap_or((404, String::new(), Vec::new()));
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    let body = if request.method == "HEAD" {
        &[][..]
    } else {
        &body
    };
    request.bytes_sent = body.len();
    state.requests.push(request);
    drop(state);
    stream.write_all(&[head.as_bytes(), body].concat()).ok()
}

impl State {
    fn reply(&mut self, request: &Request) -> Option<Reply> {
        match &mut self.quirk {
            Some(Quirk::Busy(left @ 1..)) => {
                *left -= 1;
                return Some((503, String::new(), Vec::new()));
            }
            Some(Quirk::NeedsToken(token))
                if request.authorization != Some(format!("Bearer {token}")) =>
            {
                return Some((401, String::new(), Vec::new()));
            }
            _ => {}
        }
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path = path.trim_start_matches("/api/models");
        let ["", owner, name, verb, revision, file @ ..] = &path.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (_, commit, files) = self.commits.iter().rfind(|(repo, commit, _)| {
            *repo == format!("{owner}/{name}")
                && (*revision == "main" || commit.starts_with(revision))
        })?;
        match *verb {
            "revision" => Some((
                200,
                String::new(),
                json!({ "sha": commit }).to_string().into(),
            )),
            "tree" => Some(listing(files, query)),
            _ => Some(self.file(request, commit, files.get_key_value(&file.join("/"))?)),
        }
    }

    fn file(&self, request: &Request, commit: &str, (name, bytes): (&String, &Vec<u8>)) -> Reply {
        let headers = format!(
            "X-Repo-Commit: {commit}\r\nETag: \"{}\"\r\n",
            object_id(name, bytes)
        );
        let Some((from, to)) = request.range else {
            let mut bytes = bytes.clone();
            if self.quirk == Some(Quirk::CorruptsWeights) && name.ends_with(".safetensors") {
                *bytes.last_mut().unwrap() ^= 1;
            }
            return (200, headers, bytes);
        };
        let shift = usize::from(self.quirk == Some(Quirk::ShiftsRanges));
        let (from, to) = (from + shift, to + shift);
        let headers = format!(
            "{headers}Content-Range: bytes {from}-{to}/{}\r\n",
            bytes.len()
        );
        (206, headers, bytes[from..=to].to_vec())
    }
}

fn listing(files: &Files, query: &str) -> Reply {
    let first = query
        .strip_prefix("cursor=")
        .map_or(0, |n| n.parse().unwrap());
    let item = |(name, bytes): (&String, &Vec<u8>)| {
        let blob = json!({"oid": object_id(name, bytes), "size": bytes.len()});
        let mut item =
            json!({"type": "file", "path": name, "oid": blob["oid"], "size": blob["size"]});
        if name.ends_with(".safetensors") {
            (item["oid"], item["lfs"]) = (json!("0".repeat(40)), blob);
        }
        item
    };
    let page: Value = files.iter().skip(first).take(PAGE).map(item).collect();
    let link = match first + PAGE < files.len() {
        true => format!("Link: <?cursor={}>; rel=\"next\"\r\n", first + PAGE),
        false => String::new(),
    };
    (200, link, page.to_string().into())
}
