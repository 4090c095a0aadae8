//! A router, as the servers that its presets start.

use super::reading::Reading;
use crate::deploy::ProcessSpec;

/// Each with its preset's name. Nothing unless `process` is a router whose file can be read.
pub fn servers_of(process: &ProcessSpec, reading: &Reading) -> Option<Vec<(String, ProcessSpec)>> {
    let presets = reading.engine.engine().presets()?;
    let (_, path) = (presets.file)(&reading.flags)?;
    let content = process.place.read(&process.place.nearby(path))?;
    let program = &process.argv[..process.argv.len() - reading.typed.len()];
    let servers = (presets.servers)(&reading.flags, &content)
        .ok()?
        .into_iter();
    let servers = servers.map(|preset| {
        let mut place = process.place.clone();
        place.environment.extend(preset.variables);
        let argv = [program, &preset.arguments, &reading.loose].concat();
        (preset.name, ProcessSpec { argv, place })
    });
    Some(servers.collect())
}
