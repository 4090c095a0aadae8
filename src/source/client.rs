//! One GET from the hub: the token, redirects and retries.
//!
//! Redirects are followed here, because reqwest puts the token back on a second hop inside a CDN.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Once, OnceLock};

use reqwest::blocking::{Client as Http, Response};
use reqwest::{Url, header, redirect};

use super::doubts::Doubts;
use super::failure::{Reading, Unread, bad_reply, no_oidc_token, refusal, unreachable};
use super::headers::header_text;
use super::retry::Patience;
use super::settings::Settings;
use super::slots::Slots;
use crate::error::{Error, Result};
use crate::support::progress;

const MOST_REDIRECTS: usize = 10;
const MOST_IDLE_CONNECTIONS: usize = 32;

pub struct Client {
    pub settings: Settings,
    /// Built on first use: a warm, pinned run needs no connection and no certificates.
    http: OnceLock<Result<Http>>,
    /// For streams: HTTP/2 would put all of a stream's requests on one connection.
    http1: OnceLock<Result<Http>>,
    /// The token that the exchange gave, or why it gave none.
    exchanged: OnceLock<std::result::Result<String, String>>,
    pub doubts: Doubts,
    slots: Slots,
    told_of_waiting: Once,
}

#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Whole,
    /// The first and the last byte, as `FIRST-LAST`.
    Part(&'a str),
    /// The same as one of a stream's many parts, which is worth a longer wait.
    Streamed(&'a str),
    /// The whole, or else the hub's redirect if that offers the file through Xet.
    WholeOrXet,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            http: OnceLock::new(),
            http1: OnceLock::new(),
            exchanged: OnceLock::new(),
            doubts: Doubts::default(),
            slots: Slots::within_the_file_limit(),
            told_of_waiting: Once::new(),
        }
    }

    /// The first call may make requests.
    pub fn token(&self) -> Option<&str> {
        let exchanged = self
            .settings
            .oidc
            .as_ref()
            .zip(self.http(Ask::Whole).ok())
            .map(|(oidc, http)| {
                self.exchanged
                    .get_or_init(|| oidc.token(http, &self.settings.endpoint))
            });
        exchanged
            .and_then(|token| token.as_deref().ok())
            .or(self.settings.token.as_deref())
    }

    /// Whether what is cached at `path`, and that no digest covers, may be used. Offline there is
    /// nothing better.
    pub fn may_use(&self, path: &Path) -> bool {
        self.settings.offline || !self.doubts.using(path)
    }

    pub fn require_online(&self, what: &str) -> Result<()> {
        if self.settings.offline {
            let message = format!("{what} is not in the cache, and draftlock is offline");
            let help = "run the same command once without --offline and HF_HUB_OFFLINE";
            return Err(Error::unavailable(message).help(help));
        }
        Ok(())
    }

    pub fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Result<Url> {
        let bad = || Error::input("HF_ENDPOINT is not an http(s) address");
        let mut url = Url::parse(&self.settings.endpoint).map_err(|_| bad())?;
        let mut path = url.path_segments_mut().map_err(|()| bad())?;
        path.pop_if_empty().extend(segments);
        drop(path);
        Ok(url)
    }

    /// Hands a successful reply to `read`, asking again while the failure may pass.
    pub fn get<T>(
        &self,
        url: &Url,
        ask: Ask,
        what: &str,
        read: impl Fn(Response) -> Reading<T>,
    ) -> Result<T> {
        self.require_online(what)?;
        let _slot = self.slots.take();
        let patience = match ask {
            Ask::Streamed(_) => &Patience::OF_A_STREAM,
            _ => &Patience::USUAL,
        };
        let mut retries = 0;
        loop {
            let pause = match self.follow(url, ask, what)? {
                Ok(response) if self.answers(&response, ask) => match read(response) {
                    Ok(value) => return Ok(value),
                    Err(Unread::Unusable(error)) => return Err(error),
                    Err(Unread::BrokeOff(error)) => patience.after_a_break(retries).ok_or(error)?,
                },
                Ok(response) => patience
                    .after_a_refusal(&response, retries)
                    .ok_or_else(|| self.refusal(&response, what))?,
                Err(cause) => patience
                    .after_a_break(retries)
                    .filter(|_| !cause.is_builder())
                    .filter(|_| !cause.is_timeout() || retries < patience.timeouts)
                    .ok_or_else(|| unreachable(what, &cause.without_url()))?,
            };
            if let seconds @ 1.. = pause.as_secs() {
                let line = format!("the hub is busy; waiting {seconds} s");
                self.told_of_waiting.call_once(|| progress::log(&line));
            }
            std::thread::sleep(pause);
            retries += 1;
        }
    }

    /// The reply at the end of the redirects. The inner error is the network's.
    fn follow(&self, url: &Url, ask: Ask, what: &str) -> Result<reqwest::Result<Response>> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.http(ask)?.get(url.clone());
            request = request.header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = self.token().filter(|_| self.is_hub(&url)) {
                request = request.bearer_auth(token);
            }
            if let Ask::Part(range) | Ask::Streamed(range) = ask {
                request = request.header(header::RANGE, format!("bytes={range}"));
            }
            let response = match request.send() {
                Ok(reply) if reply.status().is_redirection() && !self.answers(&reply, ask) => reply,
                last => return Ok(last),
            };
            let next = header_text(&response, header::LOCATION).and_then(|to| url.join(to).ok());
            url = next.ok_or_else(|| bad_reply(what, "it redirects to no address"))?;
            // Read to its end, a reply leaves its connection for the next request.
            let _ = io::copy(&mut response.take(1 << 16), &mut io::sink());
        }
        Err(bad_reply(what, "its redirects do not end"))
    }

    fn refusal(&self, response: &Response, what: &str) -> Error {
        let error = refusal(response, self.is_hub(response.url()), self.token(), what);
        match self.exchanged.get() {
            Some(Err(cause)) if matches!(response.status().as_u16(), 401 | 403 | 404) => {
                no_oidc_token(&error, cause)
            }
            _ => error,
        }
    }

    fn answers(&self, response: &Response, ask: Ask) -> bool {
        let status = response.status();
        let is_xet_offer =
            matches!(ask, Ask::WholeOrXet) && status.is_redirection() && self.offers_xet(response);
        status.is_success() || is_xet_offer
    }

    pub fn offers_xet(&self, response: &Response) -> bool {
        self.settings.uses_xet
            && self.is_hub(response.url())
            && response.headers().contains_key("x-xet-hash")
    }

    fn is_hub(&self, url: &Url) -> bool {
        Url::parse(&self.settings.endpoint).is_ok_and(|hub| hub.origin() == url.origin())
    }

    fn http(&self, ask: Ask) -> Result<&Http> {
        let (built, builder) = match ask {
            Ask::Streamed(_) => (&self.http1, Http::builder().http1_only()),
            _ => (&self.http, Http::builder()),
        };
        let build = || {
            builder
                .user_agent(concat!("draftlock/", env!("CARGO_PKG_VERSION")))
                .timeout(self.settings.timeout)
                .redirect(redirect::Policy::none())
                .pool_max_idle_per_host(MOST_IDLE_CONNECTIONS)
                .build()
                .map_err(|cause| unreachable("anything", &cause))
        };
        built.get_or_init(build).as_ref().map_err(Error::clone)
    }
}
