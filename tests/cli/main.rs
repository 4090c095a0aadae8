//! The command line from outside. All but `real` run offline, on tiny seeded models.

mod bench;
mod bundles;
mod check;
mod ci_formats;
mod corpus;
mod diagnosis;
mod dialects;
mod engines;
mod exports;
mod families;
mod faults;
mod formats;
mod generate;
mod help;
mod hub;
mod input;
#[cfg(target_os = "linux")]
mod interruptions;
mod launch;
mod live;
mod manual;
mod modes;
mod mtp;
mod probe;
mod provenance;
mod real;
mod records;
mod restore;
mod sources;
mod story;
mod support;
mod torch_files;
mod trial;
mod upgrade;
mod verify;
mod weights;
