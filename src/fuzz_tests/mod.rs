//! Changed copies of sound input, taken as far through the program as they go.

mod models;
mod own_files;
