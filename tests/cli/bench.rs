//! `bench` and `sweep`.
