//! Scripts, Dockerfiles and units that start a made-up engine.

mod dockerfiles;
mod engine;
mod expansions;
mod fuzzed;
mod launch_lines;
mod scripts;
mod units;
