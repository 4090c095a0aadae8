//! The threads that share a kernel's work.
//!
//! A decoding step forks some hundreds of times, for tens of microseconds each. rayon's threads fall
//! asleep in the gaps, and on a virtual machine waking one costs more than the work. These stay
//! awake for a while, and the caller never waits for one that has not begun.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{LazyLock, Mutex, RwLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

const STAYS_AWAKE: Duration = Duration::from_millis(2);
/// After this many looks, a waiting thread offers its core to any other that needs one.
const SPINS: usize = 256;

static JOB: RwLock<Option<&Job>> = RwLock::new(None);
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);
static HIRED: Mutex<()> = Mutex::new(());
static HELPERS: LazyLock<Vec<Thread>> = LazyLock::new(|| {
    let stated = std::env::var("RAYON_NUM_THREADS")
        .ok()
        .and_then(|count| count.parse().ok());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = stated
        .filter(|count| *count > 0)
        .unwrap_or(cores)
        .min(cores);
    let start = |number| thread::Builder::new().spawn(move || help(number)).ok();
    (1..threads)
        .map_while(start)
        .map(|helper| helper.thread().clone())
        .collect()
});

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    shares: Vec<Share>,
    has_panicked: AtomicBool,
}

/// A run of neighbouring items, so that a thread reads memory in order. It has a cache line to itself.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Job<'_> {
    /// Does its own share, and then what is left of the others'.
    fn take_part(&self, number: usize) {
        let (before, from_own) = self.shares.split_at(number);
        let drain = || {
            for share in from_own.iter().chain(before) {
                let claims = std::iter::repeat_with(|| share.next.fetch_add(1, Relaxed));
                claims
                    .take_while(|index| *index < share.end)
                    .for_each(self.work);
            }
        };
        if catch_unwind(AssertUnwindSafe(drain)).is_err() {
            self.has_panicked.store(true, Relaxed);
        }
    }
}

pub fn threads() -> usize {
    1 + HELPERS.len()
}

/// Applies `work` to every item, on as many threads as are free.
pub fn for_each<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let hired = (items.len() > 1 && !HELPERS.is_empty()).then(|| HIRED.try_lock().ok());
    let Some(hired) = hired.flatten() else {
        return items.iter_mut().for_each(work);
    };
    let threads = HELPERS.len() + 1;
    let count = items.len();
    let first = AtomicPtr::new(items.as_mut_ptr());
    let share = |number: usize| Share {
        next: AtomicUsize::new(number * count / threads),
        end: (number + 1) * count / threads,
    };
    let job = Job {
        // SAFETY: the shares cover `0..count` once, and `fetch_add` gives an index to one thread.
        work: &|index| work(unsafe { &mut *first.load(Relaxed).add(index) }),
        shares: (0..threads).map(share).collect(),
        has_panicked: AtomicBool::new(false),
    };

    // SAFETY: helpers reach the job only while they hold the read lock. It is taken back under the
    // write lock before `job` is dropped, and nothing in between can unwind.
    post(Some(unsafe {
        std::mem::transmute::<&Job, &'static Job<'static>>(&job)
    }));
    JOBS_POSTED.fetch_add(1, Release);
    HELPERS.iter().for_each(Thread::unpark);
    job.take_part(0);
    post(None);

    drop(hired);
    assert!(!job.has_panicked.into_inner(), "a kernel panicked");
}

/// Waits for the helpers to leave the job before, without sleeping.
fn post(job: Option<&'static Job>) {
    while !spin_until(|| JOB.try_write().map(|mut posted| *posted = job).is_ok()) {}
}

fn help(number: usize) {
    let mut seen = 0;
    let mut idle_since = Instant::now();
    loop {
        if spin_until(|| JOBS_POSTED.load(Acquire) != seen) {
            seen = JOBS_POSTED.load(Acquire);
            if let Ok(Some(job)) = JOB.try_read().as_deref() {
                job.take_part(number);
            }
            idle_since = Instant::now();
        } else if idle_since.elapsed() > STAYS_AWAKE {
            thread::park();
        }
    }
}

/// Looks for a short while, and says whether it happened.
fn spin_until(mut has_happened: impl FnMut() -> bool) -> bool {
    for _ in 0..SPINS {
        if has_happened() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_done_once_whoever_else_is_calling_and_a_panic_reaches_the_caller() {
        let caller = || {
            for count in (0..3000).map(|round| round % 37) {
                let mut items = vec![0; count];
                for_each(&mut items, |item| *item += 1);
                assert_eq!(items, vec![1; count]);
            }
        };
        thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(caller))));
        let with_a_panic = || for_each(&mut [0, 1, 2, 3], |item| assert_ne!(*item, 3));
        assert!(catch_unwind(with_a_panic).is_err());
        caller();
    }
}
