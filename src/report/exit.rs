//! The exit code, which is the same in every format.

use super::Event;
use crate::error::{Error, ErrorKind};
use crate::finding::Verdict;

/// With several pairs, the earliest of these wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    BadInput,
    Fail,
    Environment,
    Unproven,
    Success,
}

impl Exit {
    pub fn of(result: &Result<Event, Error>) -> Self {
        let verdict = match result {
            Err(error) if error.kind == ErrorKind::Input => return Self::BadInput,
            Err(error) if error.kind == ErrorKind::Unproven => return Self::Unproven,
            Err(_) => return Self::Environment,
            Ok(event) => event.verdict(),
        };
        let is_stopped = matches!(result, Ok(Event::Scanned(scan)) if scan.is_stopped());
        match verdict {
            Some(Verdict::Fail) => Self::Fail,
            _ if is_stopped => Self::Environment,
            Some(Verdict::Unproven) => Self::Unproven,
            Some(Verdict::Pass) | None => Self::Success,
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Fail => 1,
            Self::BadInput => 2,
            Self::Unproven => 3,
            Self::Environment => 4,
        }
    }
}
