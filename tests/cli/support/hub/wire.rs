//! Just enough HTTP: one request to a connection.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use super::{Quirk, Request, Shared};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(25);

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: String::new(),
            body: body.into(),
        }
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, "")
    }

    pub fn redirect(status: u16, to: String) -> Self {
        Self::empty(status).with("Location", to)
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

/// Serves on a new port, and gives its endpoint.
pub fn listen(shared: &Arc<Shared>, is_cdn: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let shared = Arc::clone(shared);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let shared = Arc::clone(&shared);
            std::thread::spawn(move || serve(stream, &shared, is_cdn));
        }
    });
    endpoint
}

fn parse(stream: &TcpStream, to_cdn: bool) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name));
    let range = header("range: bytes=").and_then(|range| range.split_once('-'));
    let mut words = lines.first()?.split(' ').map(str::to_owned);
    let mut body = vec![0; header("content-length: ").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        body: String::from_utf8(body).ok()?,
        method: words.next()?,
        path: words.next()?,
        to_cdn,
        range: range.map(|(from, to)| (from.parse().unwrap(), to.parse().unwrap())),
        authorization: header("authorization: ").map(str::to_owned),
        ..Request::default()
    })
}

fn serve(mut stream: TcpStream, shared: &Shared, is_cdn: bool) -> Option<()> {
    let mut request = parse(&stream, is_cdn)?;
    let mut state = shared.state.lock().unwrap();
    if state.stopped {
        return None;
    }
    let mut stood_up = false;
    if let Some(Quirk::Gathers(count)) = state.quirk
        && (request.path.ends_with(".safetensors") || request.path.ends_with("/config.json"))
    {
        state.waiting += 1;
        shared.gathered.notify_all();
        let waited = shared
            .gathered
            .wait_timeout_while(state, PATIENCE, |s| s.waiting < count);
        state = waited.unwrap().0;
        stood_up = state.waiting < count;
    }
    let reply = state.reply(&request).filter(|_| !stood_up);
    let Reply {
        status,
        headers,
        mut body,
    } = reply.unwrap_or(Reply::empty(404).with("X-Error-Code", "RepoNotFound"));
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    if request.method == "HEAD" {
        body.clear();
    }
    if let Some(Quirk::HangsUp(left @ 1.., part)) = &mut state.quirk
        && request.path.contains(*part)
        && length > 0
    {
        *left -= 1;
        body.truncate(length / 2);
    }
    if let Some(Quirk::HangsUpBeyond(most)) = state.quirk
        && request.range.is_some_and(|(_, last)| last > most)
    {
        body.clear();
    }
    if state.quirk == Some(Quirk::GoesDown) && request.path.ends_with(".safetensors") {
        body.truncate(if status == 200 { length / 2 } else { 0 });
    }
    (request.status, request.bytes_sent) = (status, body.len());
    state.requests.push(request);
    drop(state);
    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
}
