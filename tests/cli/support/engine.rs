//! SGLang, vLLM and TensorRT-LLM on the loopback interface: their routes and fields, around a made-up model.

mod model;
mod sglang;
mod trtllm;
mod vllm;

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokenizers::Tokenizer;

use self::model::Output;
use super::tiny;

pub const NEW_TOKENS: usize = 17;
pub const KEY: &str = "open-sesame-0123";
const DELAY: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Launch {
    /// `sglang`, `vllm` or `tensorrt-llm`.
    pub engine: &'static str,
    pub release: &'static str,
    pub target: String,
    pub revision: Option<String>,
    /// Absent for a plain server.
    pub method: Option<&'static str>,
    pub draft: String,
    pub steps: usize,
    pub quirks: Vec<Quirk>,
    /// Results of `generate`, which take the place of the made-up model on their prompts.
    pub script: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    NeedsKey,
    /// vLLM without VLLM_SERVER_DEV_MODE.
    HidesConfig,
    /// vLLM with --per-request-spec-decode-metrics.
    CountsByRequest,
    /// vLLM with --disable-log-stats.
    KeepsNoMetrics,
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
    /// Its second likeliest token is half as likely as the first.
    Unsure,
    /// Accepts wrong drafts, and does not report that.
    Simulates,
    /// Samples only the prefill's token.
    VerifiesGreedily,
    GivesNoLogprobs,
    /// Gives log probabilities only for its output.
    ScoresNoPrompt,
    /// With an end token, which is counted.
    EndsAfter(usize),
    /// A setting under SGLang's name for it, and its value.
    Reports(&'static str, &'static str),
    ContextOf(usize),
    /// Its prefix cache is keyed by the tokens alone.
    IgnoresTheSalt,
    /// Each output takes `DELAY` longer.
    Slow,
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
    /// The prompts that it has seen, each with its salt.
    cache: HashSet<String>,
}

#[derive(Default)]
struct Totals {
    tokens: usize,
    /// The drafted tokens accepted at each verify step.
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

    fn setting(&self, name: &str) -> Option<&'static str> {
        self.quirks.iter().find_map(|quirk| match quirk {
            Quirk::Reports(key, value) if *key == name => Some(*value),
            Quirk::Quantised if name == "quantization" => Some("fp8"),
            _ => None,
        })
    }

    fn context_length(&self) -> usize {
        let length = self.quirks.iter().find_map(|quirk| match quirk {
            Quirk::ContextOf(length) => Some(*length),
            _ => None,
        });
        length.unwrap_or(512)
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
                cache: HashSet::new(),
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

impl State {
    fn tokenize(&self, text: &Value) -> Vec<u32> {
        let tokenizer: Tokenizer = tiny::tokenizer().parse().unwrap();
        let encoding = tokenizer.encode(text.as_str().unwrap(), self.launch.has(Quirk::AddsAToken));
        encoding.unwrap().get_ids().to_vec()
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
        "tensorrt-llm" => trtllm::reply(&mut state, route, &body),
        _ => vllm::reply(&mut state, route, &body),
    };
    let fails = |quirk| state.launch.has(quirk) && state.outputs >= 3;
    let hangs = fails(Quirk::Hangs);
    let dies = fails(Quirk::Dies);
    let is_slow = state.launch.has(Quirk::Slow) && matches!(reply, Reply::Events(_));
    drop(state);
    if is_slow {
        std::thread::sleep(DELAY);
    }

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
