//! Ctrl-C, and a reader that has had enough.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Project;
use crate::support::tiny::eagle3;

#[test]
fn a_closed_pipe_leaves_the_exit_code_alone() {
    let project = Project::locked("--static");
    project.save("broken", &eagle3().without("fc.weight"));
    for (arguments, exit) in [
        ("check --target acme/tiny --draft broken", 1),
        ("verify --static --format json", 0),
        ("log", 0),
        ("show", 0),
        ("export --as sglang", 0),
        ("export --as bundle", 0),
        ("explain tensors::missing", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.command(arguments).stdout(writer).output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(exit), "{arguments}: {complaint}");
        assert!(!complaint.contains("pipe"), "{arguments}: {complaint}");
    }
}

#[test]
fn an_interruption_leaves_no_partial_file_and_ends_by_its_signal() {
    let project = Project::locked("--static");
    project.run("export --as bundle -o whole.tar").exits(0);
    let bundle = std::fs::read(project.path("whole.tar")).unwrap();
    let before = project.contents("pairs");
    let pipe = project.path("slow.tar");
    crate::support::Run::of(std::process::Command::new("mkfifo").arg(&pipe)).exits(0);
    for signal in [Signal::INT, Signal::TERM] {
        // The bundle is opened twice. The second time it gets nothing, and waits half-way.
        let mut slow = File::options().read(true).write(true).open(&pipe).unwrap();
        let record_ends = bundle.windows(18).position(|w| w == b"target/config.json");
        std::io::Write::write_all(&mut slow, &bundle[..record_ends.unwrap()]).unwrap();
        let mut command = project.command("restore --from slow.tar");
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let partial = || {
            project
                .list("pairs/p")
                .into_iter()
                .find(|name| name.starts_with(".partial-"))
        };
        while partial().is_none() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(partial(), None);
        assert!(project.contents("pairs") == before);
    }
}
