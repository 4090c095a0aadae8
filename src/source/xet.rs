//! Downloads a file that the hub keeps in Xet storage, through hf-hub, which speaks that protocol.

use std::sync::mpsc::{self, Sender};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::ProgressBar;

use super::failure::unreachable;
use super::repository::Repository;
use crate::error::{Error, Result};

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

/// What arrives is not checked.
pub fn download(repository: &Repository, file: &str, bar: &ProgressBar) -> Result<()> {
    let (repo, settings) = (&repository.repo, &repository.client.settings);
    let what = repository.what(file);
    let failure = |cause| match cause {
        HFError::Io(cause) => Error::disk("write to", &settings.cache, cause),
        cause => unreachable(&what, &cause),
    };
    let mut builder = HFClient::builder()
        .endpoint(&settings.endpoint)
        .cache_dir(&settings.cache);
    if let Some(token) = &settings.token {
        builder = builder.token(token);
    }
    let model = (builder.build_sync().map_err(failure)?).model(&repo.owner, &repo.name);

    // hf-hub has no timeout, so it runs on a thread that can be left behind when it falls silent.
    let (sender, events) = mpsc::channel();
    let (commit, name) = (repository.commit.clone(), file.to_owned());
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

    loop {
        match events.recv_timeout(settings.timeout) {
            Ok(Event::Bytes(bytes)) => bar.set_position(bytes),
            Ok(Event::Finished(outcome)) => return outcome.map_err(failure),
            Err(silence) => {
                return Err(unreachable(&what, &silence).help(
                    "the download stalled; try again, or allow longer with HF_HUB_DOWNLOAD_TIMEOUT",
                ));
            }
        }
    }
}
