//! Downloads a weights file into the standard cache, through hf-hub.

use std::sync::mpsc::{self, Sender};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::HumanBytes;

use super::client::{Client, unreachable};
use crate::error::{Error, Result};
use crate::pair::RepoId;
use crate::support::{progress, text};

enum Event {
    Bytes(u64),
    Finished(std::result::Result<(), HFError>),
}

struct Relay(Sender<Event>);

impl ProgressHandler for Relay {
    fn on_progress(&self, event: &ProgressEvent) {
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().map(|file| file.bytes_completed).sum()
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => *bytes_completed,
            _ => return,
        };
        let _ = self.0.send(Event::Bytes(bytes));
    }
}

/// What arrives is not checked: hf-hub stores even an error page as the file.
pub fn download(client: &Client, repo: &RepoId, commit: &str, file: &str, size: u64) -> Result<()> {
    let what = format!("{file} of {repo}");
    client.require_online(&what)?;
    let settings = &client.settings;
    let mut builder = HFClient::builder()
        .endpoint(&settings.endpoint)
        .cache_dir(&settings.cache);
    if let Some(token) = &settings.token {
        builder = builder.token(token);
    }
    let hub = builder.build_sync();
    let model =
        (hub.map_err(|cause| failure(client, &what, cause))?).model(&repo.owner, &repo.name);

    // hf-hub has no timeout, so it runs on a thread that can be left behind when it falls silent.
    let (sender, events) = mpsc::channel();
    let (commit, name) = (commit.to_owned(), file.to_owned());
    std::thread::spawn(move || {
        let outcome = loop {
            let request = model.download_file().filename(&name).revision(&commit);
            match request.progress(Relay(sender.clone())).send() {
                // Another process is fetching the same file.
                Err(HFError::CacheLockTimeout { .. }) if sender.send(Event::Bytes(0)).is_ok() => {}
                outcome => break outcome.map(drop),
            }
        };
        let _ = sender.send(Event::Finished(outcome));
    });

    let bar = progress::bytes(&format!("downloading {what}"), size);
    if bar.is_hidden() {
        progress::log(&text::printable(&format!(
            "downloading {what} ({})",
            HumanBytes(size)
        )));
    }
    loop {
        match events.recv_timeout(settings.timeout) {
            Ok(Event::Bytes(bytes)) => bar.set_position(bytes),
            Ok(Event::Finished(outcome)) => {
                return outcome.map_err(|cause| failure(client, &what, cause));
            }
            Err(silence) => {
                return Err(unreachable(&what, &silence).help(
                    "the download stalled; try again, or allow longer with HF_HUB_DOWNLOAD_TIMEOUT",
                ));
            }
        }
    }
}

fn failure(client: &Client, what: &str, cause: HFError) -> Error {
    match cause {
        HFError::Http { context }
        | HFError::AuthRequired { context }
        | HFError::Forbidden { context }
        | HFError::RateLimited { context, .. } => client.refusal(context.status, what),
        HFError::Io(cause) => Error::disk("write to", &client.settings.cache, cause),
        cause => unreachable(what, &cause),
    }
}
