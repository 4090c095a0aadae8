//! What no command shows by itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use super::Hub;
use super::cache::RepoCache;
use super::listing::Entry;
use super::settings::Settings;
use crate::pair::RepoId;
use crate::support::digest::Digest;

#[test]
fn a_server_that_ignores_ranges_is_told_from_one_that_fails_and_is_asked_once() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let hub = Hub::new(Settings {
        endpoint: format!("http://{}", listener.local_addr().unwrap()),
        token: None,
        oidc: None,
        cache: folder.path().to_owned(),
        offline: false,
        uses_xet: true,
        timeout: Duration::from_secs(30),
    });
    std::thread::spawn(move || {
        let replies = [(400, "an error page"), (200, "weights")];
        for ((status, body), stream) in replies.iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            let head = format!("Connection: close\r\nContent-Length: {}", body.len());
            let _ = write!(stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n{body}");
        }
    });
    let repo = RepoId::parse("acme/tiny").unwrap();
    let commit = "a".repeat(40);
    let digest = Some(Digest::sha256(b"weights"));
    let listing = [("file".to_owned(), Entry { size: 7, digest })].into();
    RepoCache::new(folder.path(), &repo).save_listing(&commit, &listing);

    let sample = || {
        hub.open_repo(&repo, Some(&commit))?
            .try_read_range("file", 2..4)
    };
    assert!(sample().is_err());
    assert_eq!(sample().unwrap(), None);
    // The server is gone by now.
    assert_eq!(sample().unwrap(), None);
}
