//! Whether to ask again, and how soon.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::blocking::Response;
use reqwest::{StatusCode, header};

use super::client::header_text;

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A hub that asks for more is not waited for: the user is told instead.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The pause after this failed attempt, unless it was the last.
pub fn backoff(attempt: u32) -> Option<Duration> {
    (attempt < ATTEMPTS).then(|| FIRST_PAUSE * 2u32.pow(attempt - 1))
}

pub fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
}

pub fn asked_pause(response: &Response) -> Option<Duration> {
    let standard = header_text(response, header::RETRY_AFTER);
    // The hub sends its quota with every reply, so the time of its reset matters only for a 429.
    let quota = header_text(response, "ratelimit")
        .filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
    (standard.and_then(|value| retry_after(value, Timestamp::now())))
        .or_else(|| until_reset(quota?))
}

/// Reads a number of seconds, or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(then.duration_since(now).try_into().unwrap_or_default())
}

/// Reads `"api";r=0;t=55`.
fn until_reset(quota: &str) -> Option<Duration> {
    let seconds = (quota.split(';')).find_map(|part| part.trim().strip_prefix("t="))?;
    seconds.parse().ok().map(Duration::from_secs)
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
        assert_eq!(reset, Some(Duration::from_secs(55)));
    }
}
