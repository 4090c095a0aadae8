//! A limit on the requests in flight, since each may hold a file descriptor.

use std::sync::{Condvar, Mutex, PoisonError};

const MOST_SLOTS: u64 = 256;
/// Leaves room for idle connections and for the cache's files.
const DESCRIPTORS_PER_SLOT: u64 = 4;

pub struct Slots {
    free: Mutex<u64>,
    freed: Condvar,
}

pub struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn within_the_file_limit() -> Self {
        #[cfg(unix)]
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        #[cfg(not(unix))]
        let limit: Option<u64> = None;
        let affordable = limit.map_or(MOST_SLOTS, |limit| limit / DESCRIPTORS_PER_SLOT);
        Self::new(affordable.clamp(1, MOST_SLOTS))
    }

    pub fn new(count: u64) -> Self {
        Self {
            free: Mutex::new(count),
            freed: Condvar::new(),
        }
    }

    pub fn take(&self) -> Slot<'_> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let free = self.freed.wait_while(free, |free| *free == 0);
        *free.unwrap_or_else(PoisonError::into_inner) -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}
