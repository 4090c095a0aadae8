//! The command line from outside. All but `real` run offline, on tiny seeded models.

mod check;
mod formats;
mod generate;
mod hub;
mod input;
mod provenance;
mod real;
mod records;
mod support;
mod torch_files;
mod trial;
