//! A file's way to the client: the redirects, and then its bytes.

use super::api::{is_weights, object_id};
use super::wire::Reply;
use super::{Quirk, Request, State};

impl State {
    pub(super) fn redirect(&self, request: &Request, name: &str) -> Option<Reply> {
        let cdn = self.cdn.as_ref()?;
        let path = &request.path;
        let hops = path.matches("/~").count();
        let was_used = || self.requests.iter().any(|earlier| earlier.path == *path);
        match (hops, self.quirk) {
            (0, quirk) if is_weights(name) => {
                let signature = self.requests.len();
                let reply = Reply::redirect(302, format!("{cdn}/~{signature}{path}"));
                Some(match quirk {
                    Some(Quirk::OffersXet) => reply
                        .with("X-Xet-Hash", "0".repeat(64))
                        .with("X-Linked-Etag", "0".repeat(64)),
                    _ => reply,
                })
            }
            (0, _) => Some(Reply::redirect(307, format!("/~cache{path}"))),
            _ if !request.to_cdn => None,
            (1, Some(Quirk::CdnRedirects)) => Some(Reply::redirect(302, format!("/~edge{path}"))),
            (_, Some(Quirk::AddressesExpire)) if was_used() => Some(Reply::new(403, "expired")),
            _ => None,
        }
    }

    pub(super) fn file(&self, request: &Request, name: &str, bytes: &[u8]) -> Reply {
        let tag = format!("\"{}\"", object_id(name, bytes));
        let mut bytes = bytes.to_vec();
        if let Some(Quirk::HollowFrom(start)) = self.quirk.filter(|_| is_weights(name)) {
            bytes[start..].fill(0);
        }
        let reply = match (request.range, self.quirk) {
            (_, Some(Quirk::ErrorPage(status, ending))) if name.ends_with(ending) => {
                return Reply::new(status, "<html>Something went wrong</html>")
                    .with("Retry-After", 0);
            }
            (None, Some(Quirk::CorruptsWeights)) if is_weights(name) => {
                *bytes.last_mut().unwrap() ^= 1;
                Reply::new(200, bytes)
            }
            (None, _) | (_, Some(Quirk::IgnoresRanges)) => Reply::new(200, bytes),
            (Some((from, to)), quirk) => {
                let shift = usize::from(quirk == Some(Quirk::ShiftsRanges));
                let from = from + shift;
                let to = to + shift;
                let range = format!("bytes {from}-{to}/{}", bytes.len());
                Reply::new(206, &bytes[from..=to]).with("Content-Range", range)
            }
        };
        reply.with("ETag", tag)
    }
}
