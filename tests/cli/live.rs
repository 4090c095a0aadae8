//! `--server`, against loopback servers.
