//! Reads parts of a hub repository's files ahead of their use, on several connections, into memory alone.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use memmap2::MmapMut;

use super::listing::Entry;
use super::read_ahead::{ReadAhead, Span};
use super::repository::Repository;
use super::slots::Slots;
use crate::error::{Error, Result};
use crate::support::threads;

/// The hub's CDN limits the rate of each.
const CONNECTIONS: usize = 16;
/// A larger span is asked for in several parts at once.
const MOST_REQUEST_BYTES: usize = 16 << 20;

pub struct Stream(Arc<Shared>);

/// The bytes of a span. They leave memory with the last of those that came in the same request.
#[derive(Clone)]
pub struct Received {
    /// A map, since the allocator would keep much of what many threads have freed.
    buffer: Arc<MmapMut>,
    range: Range<usize>,
}

struct Shared {
    repository: Arc<Repository>,
    files: Vec<(String, Entry)>,
    queue: Mutex<ReadAhead<Result<Received>>>,
    /// Wakes a thread that may now make a request.
    has_room: Condvar,
    has_arrived: Condvar,
    connections: Slots,
    is_closed: AtomicBool,
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl Stream {
    pub(super) fn start(repository: Arc<Repository>, files: Vec<(String, Entry)>) -> Result<Self> {
        let stream = Self(Arc::new(Shared {
            repository,
            files,
            queue: Mutex::new(ReadAhead::new()),
            has_room: Condvar::new(),
            has_arrived: Condvar::new(),
            connections: Slots::new(CONNECTIONS as u64),
            is_closed: AtomicBool::new(false),
        }));
        let start = |_| {
            let shared = Arc::clone(&stream.0);
            thread::Builder::new().spawn(move || shared.work()).ok()
        };
        if (0..CONNECTIONS).map_while(start).count() == 0 {
            return Err(Error::environment(
                "cannot start a thread to read from the hub",
            ));
        }
        Ok(stream)
    }

    /// These will be taken next. Up to `window` bytes of them are read ahead.
    pub fn expect(&self, spans: &[Span], window: u64) {
        self.0.queue().expect(spans, window);
        self.0.has_room.notify_one();
    }

    /// Of `candidates`, only `chosen` will be taken, and before anything else.
    pub fn choose(&self, candidates: &[Span], chosen: &[Span]) {
        self.0.queue().choose(candidates, chosen);
        self.0.has_room.notify_one();
    }

    /// Waits for a span, whether or not it was expected.
    pub fn take(&self, span: Span) -> Result<Received> {
        let mut queue = self.0.queue();
        loop {
            let received = queue.take(span);
            self.0.has_room.notify_one();
            if let Some(received) = received {
                return received;
            }
            queue = (self.0.has_arrived.wait(queue)).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _queue = self.0.queue();
        self.0.is_closed.store(true, Ordering::Relaxed);
        self.0.has_room.notify_all();
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, ReadAhead<Result<Received>>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some(spans) = self.next_request() {
            let whole = Span {
                end: spans[spans.len() - 1].end,
                ..spans[0]
            };
            let buffer = self.read(whole).map(Arc::new);
            let at = |offset: u64| (offset - whole.start) as usize;
            let mut queue = self.queue();
            for span in spans {
                let range = at(span.start)..at(span.end);
                queue.deliver(
                    span,
                    buffer.clone().map(|buffer| Received { buffer, range }),
                );
            }
            self.has_arrived.notify_all();
        }
    }

    /// Absent once the stream has been dropped.
    fn next_request(&self) -> Option<Vec<Span>> {
        let mut queue = self.queue();
        while !self.is_closed.load(Ordering::Relaxed) {
            if let Some(spans) = queue.next_request() {
                self.has_room.notify_one();
                return Some(spans);
            }
            queue = (self.has_room.wait(queue)).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn read(&self, span: Span) -> Result<MmapMut> {
        let (name, entry) = &self.files[span.file];
        let mut buffer = MmapMut::map_anon(span.size() as usize).map_err(|cause| {
            Error::environment(format!("too little memory for a part of {name}: {cause}"))
        })?;
        // Faults on small pages would cost more than the copy.
        #[cfg(target_os = "linux")]
        let _ = buffer.advise(memmap2::Advice::HugePage);

        let starts = (span.start..).step_by(MOST_REQUEST_BYTES);
        let parts = starts.zip(buffer.chunks_mut(MOST_REQUEST_BYTES));
        let parts = Mutex::new(parts.collect::<Vec<_>>());
        let parts_left = || parts.lock().unwrap_or_else(PoisonError::into_inner);
        let next_part = || parts_left().pop();
        let drain = |(): &()| {
            while let Some((start, part)) = next_part() {
                let _connection = self.connections.take();
                let read = self.repository.read_into(name, entry, start, part);
                read.inspect_err(|_| parts_left().clear())?;
            }
            Ok(())
        };
        let readers = parts_left().len().min(CONNECTIONS);
        let results = threads::map(&[(); CONNECTIONS][..readers], drain);
        results.into_iter().collect::<Result<()>>()?;
        Ok(buffer)
    }
}
