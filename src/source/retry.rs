//! Whether to ask again, and how soon.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::blocking::Response;
use reqwest::{StatusCode, header};

use super::headers::header_text;

/// The pauses before a request is made again.
pub struct Patience {
    /// A hub that asks for more is not waited for: the user is told instead.
    longest_pause: Duration,
    busy_seconds: &'static [u64],
    network_milliseconds: &'static [u64],
    /// How often a request is made again after the hub has stayed silent.
    pub timeouts: usize,
}

impl Patience {
    pub const USUAL: Self = Self {
        longest_pause: Duration::from_secs(60),
        // Those of the Python client, so that a gate outlasts whatever an engine's start would.
        busy_seconds: &[1, 2, 4, 8, 8],
        // Short, since a machine with no network should hear of it at once.
        network_milliseconds: &[100, 200, 400],
        timeouts: 0,
    };

    /// A stream makes thousands of requests in some hours, and the hub's quotas last five minutes.
    pub const OF_A_STREAM: Self = Self {
        longest_pause: Duration::from_secs(900),
        busy_seconds: &[1, 1, 2, 2, 4, 4, 8, 8, 15, 15, 30, 30],
        network_milliseconds: &[100, 200, 400, 1000, 2000, 4000, 8000],
        timeouts: 3,
    };

    /// The pause after a connection has failed, or nothing if there have been enough `retries`.
    pub fn after_a_break(&self, retries: usize) -> Option<Duration> {
        let pause = self.network_milliseconds.get(retries);
        pause.copied().map(Duration::from_millis)
    }

    pub fn after_a_refusal(&self, response: &Response, retries: usize) -> Option<Duration> {
        let may_pass = matches!(
            response.status().as_u16(),
            408 | 429 | 500 | 502 | 503 | 504
        );
        let usual = self.busy_seconds.get(retries).filter(|_| may_pass)?;
        let pause = asked_pause(response).unwrap_or(Duration::from_secs(*usual));
        (pause <= self.longest_pause).then_some(pause)
    }
}

pub fn asked_pause(response: &Response) -> Option<Duration> {
    // The hub sends its quota with every reply, so the time of its reset matters only for a 429.
    let quota = header_text(response, "ratelimit")
        .filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
    let standard = || {
        retry_after(
            header_text(response, header::RETRY_AFTER)?,
            Timestamp::now(),
        )
    };
    quota.and_then(until_reset).or_else(standard)
}

/// Reads a number of seconds, or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(then.duration_since(now).try_into().unwrap_or_default())
}

/// Reads `"api";r=0;t=55`. While requests remain, the refusal has another cause than this quota.
fn until_reset(quota: &str) -> Option<Duration> {
    let number = |key: &str| -> Option<u64> {
        let mut parts = quota.split([';', ',']).filter_map(|p| p.split_once('='));
        parts
            .find(|(name, _)| name.trim() == key)?
            .1
            .trim()
            .parse()
            .ok()
    };
    // The seconds are rounded down.
    let seconds = number("t")?.saturating_add(1);
    (number("r")? == 0).then(|| Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_in_each_spelling() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        let seconds = |value| retry_after(value, now).map(|pause| pause.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:28:09 GMT"), Some(9));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:00:00 GMT"), Some(0));
        assert_eq!(seconds("soon"), None);
        let reset = until_reset("\"api\";r=0;t=55");
        assert_eq!(reset, Some(Duration::from_secs(56)));
        assert_eq!(until_reset("\"api\";r=489;t=189"), None);
    }
}
