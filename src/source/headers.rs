//! What the headers of a reply say.

use reqwest::blocking::Response;
use reqwest::header::{self, AsHeaderName};

pub fn header_text(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Whether the reply says that it is of this media type.
pub fn is_of_type(response: &Response, media_type: &str) -> bool {
    header_text(response, header::CONTENT_TYPE)
        .is_some_and(|stated| stated.to_ascii_lowercase().starts_with(media_type))
}
