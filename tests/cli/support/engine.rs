//! SGLang and vLLM on the loopback interface: their routes and fields, around a made-up model.
//!
//! The next token is a hash of all before it, and verify steps accept `ACCEPTED` in turn.

mod sglang;
mod vllm;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokenizers::Tokenizer;

use super::tiny;

/// Over `NEW_TOKENS` this is an acceptance length of exactly 2.
const ACCEPTED: [usize; 4] = [2, 0, 1, 1];
pub const NEW_TOKENS: usize = 17;
pub const KEY: &str = "open-sesame-0123";
/// Where the output of an engine that `Strays` leaves the plain one.
const STRAYS_AT: usize = 5;

#[derive(Clone)]
pub struct Launch {
    /// `sglang` or `vllm`.
    pub engine: &'static str,
    pub release: &'static str,
    pub target: String,
    pub revision: Option<String>,
    /// Absent for a plain server.
    pub method: Option<&'static str>,
    pub draft: String,
    pub steps: usize,
    pub quirks: Vec<Quirk>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    NeedsKey,
    /// vLLM without VLLM_SERVER_DEV_MODE.
    HidesConfig,
    /// vLLM with --per-request-spec-decode-metrics.
    CountsByRequest,
    /// SGLang with --incremental-streaming-output.
    StreamsIncrements,
    /// SGLang after a weight update, with the model path and weight version that it left.
    UpdatedTo(&'static str, &'static str),
    /// Set up to speculate, and never drafts.
    DraftsNothing,
    AcceptsLossily,
    AddsAToken,
    Quantised,
    /// Emits the second likeliest token once.
    Strays,
    /// Its two likeliest tokens are about as likely.
    Wavers,
    /// Someone else's request ends during each of the next so many.
    Shared(usize),
    /// In the middle of its third output.
    Hangs,
    Dies,
}

pub struct Engine {
    pub address: String,
    state: Arc<Mutex<State>>,
}

struct State {
    launch: Launch,
    /// Each as its method and path.
    requests: Vec<String>,
    outputs: usize,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    tokens: usize,
    /// The drafted tokens accepted at each verify step.
    accepted: Vec<usize>,
}

struct Output {
    ids: Vec<u32>,
    accepted: Vec<usize>,
}

enum Reply {
    Json(Value),
    Text(String),
    Events(Vec<Value>),
    Status(u16),
}

impl Launch {
    pub fn with(mut self, quirk: Quirk) -> Self {
        self.quirks.push(quirk);
        self
    }

    pub fn plain(&self) -> Self {
        Self {
            method: None,
            quirks: Vec::new(),
            ..self.clone()
        }
    }

    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn start(self) -> Engine {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let engine = Engine {
            address: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(State {
                launch: self,
                requests: Vec::new(),
                outputs: 0,
                totals: Totals::default(),
            })),
        };
        let state = Arc::clone(&engine.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        engine
    }
}

impl Engine {
    /// Each distinct method and path, sorted.
    pub fn routes_used(&self) -> Vec<String> {
        let mut routes = self.state.lock().unwrap().requests.clone();
        routes.sort();
        routes.dedup();
        routes
    }
}

fn next_token(context: &[u32]) -> u32 {
    let mut hasher = DefaultHasher::new();
    context.hash(&mut hasher);
    (hasher.finish() % 90) as u32
}

fn ids_in(list: &Value) -> Vec<u32> {
    serde_json::from_value(list.clone()).unwrap()
}

impl State {
    fn tokenize(&self, text: &Value) -> Vec<u32> {
        let tokenizer: Tokenizer = tiny::tokenizer().parse().unwrap();
        let encoding = tokenizer.encode(text.as_str().unwrap(), self.launch.has(Quirk::AddsAToken));
        encoding.unwrap().get_ids().to_vec()
    }

    fn likeliest(&self, prompt: &Value) -> [(u32, f64); 3] {
        let best = next_token(&ids_in(prompt));
        let second = if self.launch.has(Quirk::Wavers) {
            -0.8
        } else {
            -4.0
        };
        [(best, -0.7), (best + 1, second), (best + 2, -9.0)]
    }

    fn generate(&mut self, prompt: &Value, new_tokens: &Value) -> Output {
        let (mut context, mut ids) = (ids_in(prompt), Vec::new());
        for position in 0..new_tokens.as_u64().unwrap() as usize {
            let strays = position == STRAYS_AT && self.launch.has(Quirk::Strays);
            ids.push(next_token(&context) + u32::from(strays));
            context.extend(ids.last());
        }
        let (mut accepted, mut emitted) = (Vec::new(), 1);
        while emitted < ids.len()
            && self.launch.method.is_some()
            && !self.launch.has(Quirk::DraftsNothing)
        {
            accepted.push(ACCEPTED[accepted.len() % ACCEPTED.len()]);
            emitted += accepted[accepted.len() - 1] + 1;
        }
        self.outputs += 1;
        self.totals.tokens += ids.len();
        self.totals.accepted.extend(&accepted);
        for quirk in &mut self.launch.quirks {
            if let Quirk::Shared(left @ 1..) = quirk {
                *left -= 1;
                self.totals.tokens += 41;
                self.totals.accepted.extend([3; 10]);
            }
        }
        Output { ids, accepted }
    }
}

impl Output {
    fn histogram(&self, steps: usize) -> Vec<usize> {
        let with = |drafts| self.accepted.iter().filter(|n| **n == drafts).count();
        (0..=steps).map(with).collect()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let route = lines.first()?.rsplit_once(' ')?.0;

    let mut state = state.lock().unwrap();
    state.requests.push(route.to_owned());
    let has_key = header("authorization: Bearer ") == Some(KEY);
    let reply = match state.launch.engine {
        _ if state.launch.has(Quirk::NeedsKey) && !has_key => Reply::Status(401),
        "sglang" => sglang::reply(&mut state, route, &body),
        _ => vllm::reply(&mut state, route, &body),
    };
    let fails = |quirk| state.launch.has(quirk) && state.outputs >= 3;
    let (hangs, dies) = (fails(Quirk::Hangs), fails(Quirk::Dies));
    drop(state);

    let (status, text) = match reply {
        Reply::Json(value) => (200, value.to_string()),
        Reply::Text(text) => (200, text),
        Reply::Events(events) => {
            let lines = events.iter().map(|event| format!("data: {event}\n\n"));
            (200, lines.collect::<String>() + "data: [DONE]\n\n")
        }
        Reply::Status(status) => (status, r#"{"detail": "no"}"#.to_owned()),
    };
    let sent = if hangs || dies {
        text.len() / 2
    } else {
        text.len()
    };
    let head = format!(
        "HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n",
        text.len()
    );
    stream
        .write_all(&[head.as_bytes(), &text.as_bytes()[..sent]].concat())
        .ok()?;
    if hangs {
        // Until the client gives up.
        reader.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}
