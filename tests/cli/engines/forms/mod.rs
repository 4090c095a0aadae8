//! Stored forms against built ones, on both sides of each row of the engines' tables.

mod borrowed;
mod heads;
mod mtp;
mod pairs;
mod schemes;
