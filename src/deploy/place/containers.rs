//! Going into a container, and what it is given from its host.

use super::location::{Location, is_absolute};
use super::state::Place;
use crate::deploy::open;
use crate::deploy::program::{Program, Servers};
use crate::deploy::software::Software;
use crate::deploy::text::Text;
use crate::deploy::word::assignment;

impl Place {
    /// Goes to another machine, whose files are not these.
    pub fn go_away(&mut self) {
        self.view = self.view.of_another_machine();
    }

    /// Goes into a container, which has none of the host's variables, files or packages.
    pub fn enter_container(&mut self) {
        self.environment.clear();
        self.software.clear();
        self.image = None;
        self.view = self.view.of_a_container();
    }

    /// A container on this host. The user's values stand in for any that its image or a Secret gives.
    pub fn of_a_container(&self) -> Self {
        let mut place = self.clone();
        place.enter_container();
        place.environment.clone_from(&self.supplied);
        place
    }

    /// This place, which `docker exec` has made, as a part of the container that is running.
    pub fn inside(self, running: &Self) -> Self {
        let mut place = running.clone();
        if !self.view.folder.is_empty() {
            place.view.folder.clone_from(&self.view.folder);
        }
        place.environment.extend(self.environment);
        place.unread.extend(self.unread);
        place.defaults.extend(self.defaults);
        (place.disk, place.started_by) = (self.disk, self.started_by);
        place
    }

    /// Gives the server that the image holds.
    pub fn use_image<'a>(&mut self, name: &Text, servers: &'a Servers) -> Option<&'a Program> {
        self.image = Some(name.clone());
        let image = Software::image(name)?;
        let program = servers.installed_by(&image)?;
        self.software.push(image);
        Some(program)
    }

    /// Shows a container a volume, or a file or folder that is already located.
    pub fn attach(&mut self, source: Location, inside: &str) {
        self.view.mount(source, inside);
    }

    /// Shows a container a file or folder of its host's.
    pub fn bind(&mut self, outside: &str, inside: &str) {
        let source = self.view.on_the_host(outside, &|file| self.disk.has(file));
        self.attach(source, inside);
    }

    /// Puts a file of the host's, or what a folder of the host's holds, into an image.
    pub fn copy(&mut self, outside: &str, inside: &str) {
        let source = self.view.on_the_host(outside, &|file| self.disk.has(file));
        self.view.copy(source, inside);
    }

    /// Takes note of a container's option, if it shows the container a folder or enters one.
    pub fn mount(&mut self, option: &str, value: &str) {
        let field = |names: &[&str]| {
            let mut fields = value.split(',').filter_map(|field| field.split_once('='));
            Some(fields.find(|(name, _)| names.contains(name))?.1)
        };
        let mounts = match option {
            "-v" | "--volume" | "--container-mounts" | "--bind" => {
                let mounts = value.split(',').map(|mount| mount.split(':'));
                Vec::from_iter(mounts.filter_map(|mut parts| parts.next().zip(parts.next())))
            }
            "--mount" => {
                let inside = field(&["target", "dst", "destination"]);
                Vec::from_iter(field(&["source", "src"]).zip(inside))
            }
            "--workdir" | "--container-workdir" => return self.enter(Some(&value.into())),
            // Slurm's `-w` names nodes.
            "-w" if is_absolute(value) => return self.enter(Some(&value.into())),
            _ => return,
        };
        for (outside, inside) in mounts {
            if self.view.is_deployed() && is_a_volume(outside) {
                self.attach(Location::volume(outside), inside);
            } else {
                self.bind(outside, inside);
            }
        }
    }

    /// A file of variables. Docker takes its values literally, where other programs take out quotes
    /// and comments, and expand variables.
    pub fn pass_on_file(&mut self, file: &str, host: &Self, is_literal: bool) {
        let Some(text) = host.read(file) else {
            self.unread.insert(open::spelled(file));
            return;
        };
        let lines = text.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let line = line.trim_start_matches("export ").trim_start();
            match assignment(line) {
                Some((name, _, value)) if !is_literal => {
                    let value = match value.trim_matches(['"', '\'']) {
                        value if value.contains(['$', '#', '\\', '`']) => {
                            let is_set = self.view.is_deployed();
                            if is_set {
                                open::variable(name)
                            } else {
                                open::optional(name)
                            }
                            .into()
                        }
                        value => text.part(value),
                    };
                    self.environment.insert(name.to_owned(), value);
                }
                None if line.contains([' ', '=', ':']) => {
                    self.unread.insert(open::spelled(file));
                }
                _ => self.pass_on(&text.part(line), host),
            }
        }
    }

    /// `NAME=VALUE`, or a name alone for the host's value.
    pub fn pass_on(&mut self, variable: &Text, host: &Self) {
        let (name, value) = match assignment(variable) {
            Some((name, _, value)) => (name, Some(variable.part(value))),
            None => (&**variable, host.environment.get(&**variable).cloned()),
        };
        let value = value.unwrap_or_else(|| open::optional(name).into());
        self.environment.insert(name.to_owned(), value);
    }
}

/// Docker takes a source that is no path for the name of a volume.
pub fn is_a_volume(source: &str) -> bool {
    !is_absolute(source) && !source.starts_with('.') && !source.contains('/')
}
