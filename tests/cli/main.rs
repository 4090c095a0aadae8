//! The command line from outside. All but `real` run offline, on tiny seeded models.

mod check;
mod corpus;
mod dialects;
mod engines;
mod faults;
mod formats;
mod generate;
mod hub;
mod input;
mod launch;
mod provenance;
mod real;
mod records;
mod sources;
mod support;
mod torch_files;
mod trial;
