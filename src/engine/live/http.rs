//! Requests to one server, each within a time limit and a size limit.

use std::io::{BufRead, BufReader, Read};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, header, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::address::Address;
use crate::error::{Error, Result};
use crate::support::text::printable;

/// Of a whole reply, or of one line of a stream.
const MOST_BYTES: u64 = 16 << 20;
const MOST_QUOTED_CHARACTERS: usize = 240;

pub struct Http {
    pub address: Address,
    client: Client,
    timeout: Duration,
    /// Once the server has hung or died, requests that were queued fail without a further wait.
    lost: OnceLock<Error>,
}

/// A reply whose body is still to be read.
struct Reply<'a> {
    http: &'a Http,
    route: &'a str,
    start: Instant,
    status: StatusCode,
    body: BufReader<Response>,
}

impl Http {
    pub fn new(address: &Address, timeout: Duration) -> Result<Self> {
        // A redirect or a proxy would take the key and the prompts to another host.
        let client = Client::builder()
            .user_agent(concat!("draftlock/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            // Engines close idle connections within seconds, which would look like a death.
            .pool_max_idle_per_host(0)
            .build()
            .map_err(|cause| Error::environment(format!("cannot make a client: {cause}")))?;
        Ok(Self {
            address: address.clone(),
            client,
            timeout,
            lost: OnceLock::new(),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.send(route, None)?.accepted()?.json()
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, body: &Value) -> Result<T> {
        self.send(route, Some(body))?.accepted()?.json()
    }

    /// For a route that a release, a flag or a proxy may have left out.
    pub fn optional<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<&Value>,
    ) -> Result<Option<T>> {
        let reply = self.send(route, body)?.if_there()?;
        reply.map(Reply::json).transpose()
    }

    /// The Prometheus page, which is empty if the server has none.
    pub fn metrics(&self) -> Result<String> {
        let reply = self.send("/metrics", None)?.if_there()?;
        let bytes = reply.map(|mut reply| reply.whole()).transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    }

    /// Hands each server-sent event to `take`, whose error says why the reply is unusable.
    pub fn stream<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &Value,
        mut take: impl FnMut(T) -> std::result::Result<(), &'static str>,
    ) -> Result<()> {
        let mut reply = self.send(route, Some(body))?.accepted()?;
        loop {
            let line = reply.read(|body, line| body.read_until(b'\n', line))?;
            let data = line.strip_prefix(b"data:").or(line.strip_prefix(b"error:"));
            match data.map(<[u8]>::trim_ascii) {
                Some(b"[DONE]") => return Ok(()),
                Some(data) => {
                    let event: Value = reply.parse(data)?;
                    if line.starts_with(b"error:") || !event["error"].is_null() {
                        return Err(self.refusal(route, status_in(&event), data));
                    }
                    let event = T::deserialize(event).map_err(|e| self.unusable(route, e))?;
                    take(event).map_err(|cause| self.unusable(route, cause))?;
                }
                None if line.is_empty() => return Ok(()),
                None => {}
            }
        }
    }

    pub fn unusable(&self, route: &str, cause: impl ToString) -> Error {
        let address = &self.address;
        let cause = self.quoted(&cause.to_string());
        Error::environment(format!(
            "the reply of {address} to {route} is unusable: {cause}"
        ))
        .help("check the address, and the server's log")
    }

    /// Words of the server's, fit for a message.
    pub fn quoted(&self, text: &str) -> String {
        let text = printable(&self.address.without_secrets(text));
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        words.chars().take(MOST_QUOTED_CHARACTERS).collect()
    }

    fn send<'a>(&'a self, route: &'a str, body: Option<&Value>) -> Result<Reply<'a>> {
        if let Some(error) = self.lost.get() {
            return Err(error.clone());
        }
        let mut request = match body {
            Some(body) => self
                .client
                .post(self.address.of(route))
                .header(header::CONTENT_TYPE, "application/json")
                .body(body.to_string()),
            None => self.client.get(self.address.of(route)),
        };
        if let Some(key) = &self.address.key {
            request = request.bearer_auth(key);
        }
        let start = Instant::now();
        // A request's own limit runs to the end of the body, where a client's is for each read.
        let response = request
            .timeout(self.timeout)
            .send()
            .map_err(|cause| self.lose(route, start, &cause.without_url()))?;
        Ok(Reply {
            http: self,
            route,
            start,
            status: response.status(),
            body: BufReader::new(response),
        })
    }

    fn lose(&self, route: &str, start: Instant, cause: &dyn std::error::Error) -> Error {
        let address = &self.address;
        let seconds = self.timeout.as_secs();
        let error = if start.elapsed() >= self.timeout {
            let message = format!("{address} did not finish its reply to {route} in {seconds} s");
            Error::environment(message).help("if it is only slow, raise --server-timeout")
        } else {
            let causes = std::iter::successors(Some(cause), |cause| cause.source());
            let cause = causes.last().unwrap_or(cause);
            Error::environment(format!("the connection to {address} failed: {cause}"))
                .help("check the address, and that the server is still running")
        };
        self.lost.get_or_init(|| error).clone()
    }

    fn refusal(&self, route: &str, status: StatusCode, body: &[u8]) -> Error {
        let message = format!("{} answered {status} to {route}", self.address);
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let places = ["/error/message", "/message", "/error", "/detail"];
        let words = places.iter().find_map(|at| body.pointer(at)?.as_str());
        let words = words.map_or(String::new(), |words| format!(": {}", self.quoted(words)));
        match status.as_u16() {
            300..400 => Error::environment(message)
                .help("redirects are not followed; give the server's own address"),
            401 | 403 => Error::environment(message)
                .help(format!("put its API key in {}", self.address.key_variable)),
            400 | 413 | 422 => Error::input(message + &words),
            _ => Error::environment(message + &words).help("check the address, and its log"),
        }
    }
}

impl Reply<'_> {
    fn accepted(mut self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let body = self.whole()?;
        Err(self.http.refusal(self.route, self.status, &body))
    }

    fn if_there(self) -> Result<Option<Self>> {
        match self.status.as_u16() {
            300..=399 | 401 | 403..=405 | 501 => Ok(None),
            _ => self.accepted().map(Some),
        }
    }

    fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        let body = self.whole()?;
        self.parse(&body)
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        serde_json::from_slice(bytes).map_err(|cause| self.http.unusable(self.route, cause))
    }

    fn whole(&mut self) -> Result<Vec<u8>> {
        self.read(|body, bytes| body.read_to_end(bytes))
    }

    fn read(
        &mut self,
        some: impl FnOnce(&mut dyn BufRead, &mut Vec<u8>) -> std::io::Result<usize>,
    ) -> Result<Vec<u8>> {
        let http = self.http;
        let mut bytes = Vec::new();
        let read = some(&mut (&mut self.body).take(MOST_BYTES + 1), &mut bytes);
        match read {
            Err(cause) => Err(http.lose(self.route, self.start, &cause)),
            Ok(length) if length as u64 > MOST_BYTES => {
                let cause = format!("it is over {} MiB", MOST_BYTES >> 20);
                Err(http.unusable(self.route, cause))
            }
            Ok(_) => Ok(bytes),
        }
    }
}

/// The status that an error inside a stream would have had.
fn status_in(event: &Value) -> StatusCode {
    let code = event["error"]["code"].as_u64().or(event["code"].as_u64());
    let status = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
