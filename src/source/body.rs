//! Takes a file's bytes from a reply, once its headers show that they are the ones asked for.

use std::io::{self, Read};
use std::ops::Range;

use reqwest::blocking::Response;
use reqwest::{StatusCode, header};

use super::failure::{Reading, bad_reply, broke_off, ranges_ignored};
use super::headers::{header_text, is_of_type};
use super::listing::Entry;
use crate::error::Result;

/// A reply to a ranged request.
pub enum Part {
    Served(Vec<u8>),
    /// The server began to send the whole file. The bytes, if they came early enough in it.
    Ignored(Option<Vec<u8>>),
}

/// How HTTP spells a range that is not empty.
pub fn first_and_last(range: &Range<u64>) -> String {
    format!("{}-{}", range.start, range.end - 1)
}

pub fn whole(response: Response, entry: &Entry, what: &str) -> Reading<Vec<u8>> {
    require_length(&response, entry.size, what)?;
    take(response, entry.size, what)
}

/// No digest covers a part, so its headers must show that it is one.
pub fn part(
    mut response: Response,
    entry: &Entry,
    range: &Range<u64>,
    most_skipped: Option<u64>,
    what: &str,
) -> Reading<Part> {
    let length = range.end - range.start;
    refuse_a_page(&response, what)?;
    if response.status() == StatusCode::PARTIAL_CONTENT {
        require_range(&response, range, entry.size, what)?;
        return take(response, length, what).map(Part::Served);
    }

    require_length(&response, entry.size, what)?;
    let tag = header_text(&response, header::ETAG).unwrap_or_default();
    let is_the_file = response.content_length().is_some()
        || entry
            .digest
            .as_ref()
            .is_some_and(|digest| tag.contains(digest.hex()));
    if !is_the_file {
        let cause = "it ignores the Range request, and nothing shows that it is that file";
        return Err(bad_reply(what, cause).into());
    }
    if most_skipped.is_none_or(|most| range.start > most) {
        return Ok(Part::Ignored(None));
    }
    io::copy(&mut (&mut response).take(range.start), &mut io::sink())
        .map_err(|cause| broke_off(what, &cause))?;
    Ok(Part::Ignored(Some(take(response, length, what)?)))
}

/// Reads as much of a part as comes, and says how much that is.
pub fn fill(
    mut response: Response,
    entry: &Entry,
    range: &Range<u64>,
    buffer: &mut [u8],
    what: &str,
) -> Reading<usize> {
    refuse_a_page(&response, what)?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return Err(ranges_ignored(what).into());
    }
    require_range(&response, range, entry.size, what)?;
    let mut filled = 0;
    let cause = loop {
        match response.read(&mut buffer[filled..]) {
            Ok(0) => break io::ErrorKind::UnexpectedEof.into(),
            Ok(count) => filled += count,
            Err(cause) => break cause,
        }
    };
    if filled == 0 {
        return Err(broke_off(what, &cause));
    }
    Ok(filled)
}

pub fn refuse_a_page(response: &Response, what: &str) -> Result<()> {
    if is_of_type(response, "text/html") {
        Err(bad_reply(what, "it is a web page"))
    } else {
        Ok(())
    }
}

pub fn require_range(response: &Response, range: &Range<u64>, size: u64, what: &str) -> Result<()> {
    let asked = format!("bytes {}/{size}", first_and_last(range));
    if header_text(response, header::CONTENT_RANGE) != Some(&asked) {
        return Err(bad_reply(what, "it holds other bytes than were asked for"));
    }
    require_length(response, range.end - range.start, what)
}

pub fn require_length(response: &Response, expected: u64, what: &str) -> Result<()> {
    match response.content_length() {
        Some(length) if length != expected => {
            let cause = format!("it has {length} bytes where {expected} were expected");
            Err(bad_reply(what, &cause))
        }
        _ => Ok(()),
    }
}

fn take(response: Response, length: u64, what: &str) -> Reading<Vec<u8>> {
    let mut bytes = Vec::new();
    response
        .take(length)
        .read_to_end(&mut bytes)
        .map_err(|cause| broke_off(what, &cause))?;
    if bytes.len() as u64 != length {
        return Err(bad_reply(what, "it is shorter than the listing says").into());
    }
    Ok(bytes)
}
