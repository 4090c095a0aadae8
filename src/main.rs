//! draftlock audits, tests and records speculative-decoding draft/target pairs.
//!
//! `docs/architecture.md` gives the order in which data flows through these modules.

mod audit;
mod bench;
mod chat;
mod checkpoint;
mod cli;
mod deploy;
mod engine;
mod error;
mod export;
mod finding;
mod outcome;
mod pair;
mod provenance;
mod record;
mod report;
mod rules;
mod runtime;
mod source;
mod support;
mod trial;
mod workflow;

#[cfg(test)]
mod fuzz_tests;
#[cfg(test)]
mod schema_tests;

fn main() -> std::process::ExitCode {
    support::interrupt::watch();
    cli::run()
}
