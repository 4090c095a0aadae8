//! Picks the few files that are worth parsing, at about the speed at which they are read.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::words::Words;
use crate::deploy::compose;
use crate::deploy::program::Servers;
use crate::support::limits::DEPLOYMENT_FILE_BYTES;
use crate::support::output::Output;
use crate::support::{text, threads};

/// A file that names no server may still run or extend one that does.
const ENDINGS: [&str; 3] = [".sh", ".yml", ".yaml"];
const FIRST_BYTES: u64 = 8 << 10;

enum Glance {
    Candidate,
    /// With the names of the files that it refers to.
    Other(Vec<String>),
}

/// In the order of their names. A file that cannot be opened is one, so that it is reported.
pub fn among(mut files: Vec<PathBuf>, servers: &Servers) -> Vec<PathBuf> {
    let signs = signs(servers);
    let look = |path: &PathBuf| glance(path, &signs).unwrap_or(Glance::Candidate);
    let glances = threads::map_on_cores(&files, look);
    let candidates = files.iter().zip(&glances);
    let candidates = candidates.filter(|(_, glance)| matches!(glance, Glance::Candidate));
    let names = candidates.filter_map(|(path, _)| Some(path.file_name()?.to_str()?.to_owned()));
    let names: HashSet<String> = names.collect();
    let mut glances = glances.iter();
    files.retain(|_| match glances.next() {
        Some(Glance::Other(named)) => named.iter().any(|name| names.contains(name)),
        _ => true,
    });
    files.sort();
    files
}

fn signs(servers: &Servers) -> Words {
    let of_each = servers.programs.iter().flat_map(|program| {
        let commands = program.commands.iter();
        let programs = commands.filter_map(|command| command.split(' ').next());
        programs
            .chain([program.package])
            .chain(program.marks.iter().copied())
    });
    // An operator's service may have its whole command in a runtime.
    Words::new(of_each.chain(["speculati", "InferenceService"]))
}

fn glance(path: &Path, signs: &Words) -> io::Result<Glance> {
    // It changes a server without naming it.
    if path
        .file_name()
        .and_then(|name| name.to_str())
        .is_some_and(compose::is_an_overlay)
    {
        return Ok(Glance::Candidate);
    }
    let mut file = File::open(path)?.take(FIRST_BYTES);
    let mut bytes = Vec::with_capacity(FIRST_BYTES as usize);
    file.read_to_end(&mut bytes)?;
    let is_utf16 = bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF");
    let is_of_a_form = || {
        let name = path.as_os_str().as_encoded_bytes();
        ENDINGS.iter().any(|end| name.ends_with(end.as_bytes()))
    };
    if memchr::memchr(0, &bytes).is_some() && !is_utf16 && !is_of_a_form() {
        return Ok(Glance::Other(Vec::new()));
    }
    if file.limit() == 0 {
        if !DEPLOYMENT_FILE_BYTES.allows(file.get_ref().metadata()?.len()) {
            let is_reported = is_of_a_form().then_some(Glance::Candidate);
            return Ok(is_reported.unwrap_or(Glance::Other(Vec::new())));
        }
        file.set_limit(DEPLOYMENT_FILE_BYTES.most as u64);
        file.read_to_end(&mut bytes)?;
    }
    if memchr::memchr(0, &bytes).is_some() {
        bytes = text::decode_lossy(&bytes).into_bytes();
    }
    let is_ours = || Output::Report.is_in(&bytes) || Output::Statement.is_in(&bytes);
    Ok(match signs.find(&bytes) {
        Some(_) if memmem::find(&bytes, b"draftlock").is_some() && is_ours() => {
            Glance::Other(Vec::new())
        }
        Some(_) => Glance::Candidate,
        None => Glance::Other(references(&bytes)),
    })
}

fn references(bytes: &[u8]) -> Vec<String> {
    let is_in_a_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let named = ENDINGS.iter().flat_map(|ending| {
        memmem::find_iter(bytes, ending).map(|at| {
            let before = bytes[..at].iter().rev().take(255);
            let start = at - before.take_while(is_in_a_name).count();
            String::from_utf8_lossy(&bytes[start..at + ending.len()]).into_owned()
        })
    });
    let built = memmem::find(bytes, b"build:").map(|_| "Dockerfile".to_owned());
    named.chain(built).collect()
}
