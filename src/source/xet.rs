//! Downloads a file that the hub keeps in Xet storage, through hf-hub, which speaks that protocol.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::ProgressBar;

use super::failure::unreachable;
use super::repository::Repository;
use crate::error::{Error, Result};

type Outcome = std::result::Result<(), HFError>;

enum Event {
    Bytes(u64),
    /// Another process is fetching the same file.
    Waiting,
    Finished(Outcome),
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
    let repo = &repository.repo;
    let settings = &repository.client.settings;
    let what = repository.what(file);
    let failure = |cause| match cause {
        HFError::Io(cause) => Error::disk("write to", &settings.cache, cause),
        cause => unreachable(&what, &cause),
    };
    let mut builder = HFClient::builder()
        .endpoint(&settings.endpoint)
        .cache_dir(&settings.cache);
    if let Some(token) = repository.client.token() {
        builder = builder.token(token);
    }
    let model = builder
        .build_sync()
        .map_err(failure)?
        .model(&repo.owner, &repo.name);

    // hf-hub has no timeout, so it runs on a thread that can be left behind when it falls silent.
    let (sender, events) = mpsc::channel();
    let commit = repository.commit.clone();
    let name = file.to_owned();
    std::thread::spawn(move || {
        let outcome = loop {
            let request = model.download_file().filename(&name).revision(&commit);
            match request.progress(Relay(sender.clone())).send() {
                Err(HFError::CacheLockTimeout { .. }) if sender.send(Event::Waiting).is_ok() => {}
                outcome => break outcome.map(drop),
            }
        };
        let _ = sender.send(Event::Finished(outcome));
    });

    match wait(&events, settings.timeout, bar) {
        Some(outcome) => outcome.map_err(failure),
        None => Err(Error::environment(format!(
            "cannot fetch {what} from the hub: no bytes came for {} s",
            settings.timeout.as_secs()
        ))
        .help("run it again to resume, or allow longer with HF_HUB_DOWNLOAD_TIMEOUT")),
    }
}

/// `None` once no bytes have come for `timeout`. hf-hub reports progress whether or not any did.
fn wait(events: &Receiver<Event>, timeout: Duration, bar: &ProgressBar) -> Option<Outcome> {
    let mut received = 0;
    let mut last_growth = Instant::now();
    loop {
        match events
            .recv_timeout(timeout.checked_sub(last_growth.elapsed())?)
            .ok()?
        {
            Event::Bytes(bytes) if bytes <= received => continue,
            Event::Bytes(bytes) => received = bytes,
            Event::Waiting => {}
            Event::Finished(outcome) => return Some(outcome),
        }
        bar.set_position(received);
        last_growth = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_of_no_progress_do_not_keep_a_download_alive() {
        let (sender, events) = mpsc::sync_channel(0);
        std::thread::spawn(move || {
            for _ in 0..60_000 {
                sender.send(Event::Bytes(7)).ok()?;
                std::thread::sleep(Duration::from_millis(1));
            }
            sender.send(Event::Finished(Ok(()))).ok()
        });
        let outcome = wait(&events, Duration::from_millis(200), &ProgressBar::hidden());
        assert!(outcome.is_none());
    }
}
