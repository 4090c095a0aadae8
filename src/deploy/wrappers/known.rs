//! The programs that are known to run a command, and what their options do to its environment.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// The command has none of the host's variables or packages.
    Container,
    /// It may start a container, and passes its own variables on.
    Scheduler,
    Remote,
}

/// Each list has spaces between its items.
pub struct Wrapper {
    pub names: &'static str,
    pub kind: Kind,
    /// One of these comes first, if there are any.
    pub subcommands: &'static str,
    /// How many words, such as an image or a host, come before the command.
    pub operands: usize,
    /// Whether the operand is an image, or for `exec` perhaps a container.
    pub runs_an_image: bool,
    /// The options that take no value. Any other is taken to have one.
    pub switches: &'static str,
    /// Whether `-ab` is `-a -b`.
    pub joins_options: bool,
    /// The options that give one variable.
    pub variable: &'static str,
    /// And those that give several, with commas between them.
    pub variables: &'static str,
}

const PLAIN: Wrapper = Wrapper {
    names: "",
    kind: Kind::Plain,
    subcommands: "",
    operands: 0,
    runs_an_image: false,
    switches: "",
    joins_options: true,
    variable: "",
    variables: "",
};

const fn plain(names: &'static str, operands: usize, switches: &'static str) -> Wrapper {
    Wrapper {
        names,
        operands,
        switches,
        ..PLAIN
    }
}

const fn runner(names: &'static str, subcommands: &'static str, switches: &'static str) -> Wrapper {
    Wrapper {
        subcommands,
        ..plain(names, 0, switches)
    }
}

const UV: &str = "-m -q -v -n -U --module --quiet --verbose --frozen --locked --no-sync --active \
    --isolated --offline --no-project --no-dev --no-cache --all-extras --no-env-file";

static WRAPPERS: &[Wrapper] = &[
    // What a line is copied with, from a Dockerfile, a Compose file or a terminal.
    plain("CMD ENTRYPOINT RUN command: $ %", 0, ""),
    plain(
        "nohup exec command builtin stdbuf unbuffer nice prlimit setpriv",
        0,
        "",
    ),
    plain("time", 0, "-p -v --verbose"),
    plain("setsid", 0, "-c -f -w --ctty --fork --wait"),
    plain("ionice", 0, "-t"),
    plain(
        "tini dumb-init catatonit nvidia_entrypoint.sh",
        0,
        "-g -s -v -w --single-child",
    ),
    plain("numactl", 0, "-a -b -l --all --balancing --localalloc"),
    plain("env", 0, "-i -v --ignore-environment"),
    plain(
        "sudo doas",
        0,
        "-A -b -E -H -i -k -n -P -S -s --login --preserve-env --set-home",
    ),
    plain("timeout", 1, "-v --foreground --preserve-status --verbose"),
    plain("taskset", 1, "-a -c --all-tasks --cpu-list"),
    plain(
        "chrt",
        1,
        "-b -f -i -o -r --batch --fifo --idle --other --rr",
    ),
    plain("flock", 1, "-n -o -s -x --nonblock"),
    plain(
        "su runuser gosu su-exec",
        1,
        "-l -m -p --login --preserve-environment",
    ),
    plain(
        "bash sh zsh dash ash ksh",
        0,
        "-a -c -e -E -f -i -l -m -s -u -v -x --login --noprofile --norc",
    ),
    plain("python", 0, "-B -E -I -m -O -P -s -S -u"),
    plain("torchrun", 0, "-m --module --no-python --standalone"),
    plain("screen", 0, "-d -D -L -m"),
    plain("uvx", 0, UV),
    runner("uv", "run tool", UV),
    runner("poetry pixi pipx", "run", "-q -v --frozen --locked"),
    runner(
        "conda mamba micromamba",
        "run",
        "-v --live-stream --no-capture-output",
    ),
    runner("nsys", "profile launch", ""),
    runner("ray", "job submit", "--no-wait"),
    Wrapper {
        variable: "-e",
        ..runner(
            "tmux",
            "new new-session new-window neww split-window send send-keys",
            "-A -d -h -v",
        )
    },
    Wrapper {
        variable: "-E --setenv",
        ..plain(
            "systemd-run",
            0,
            "-d -G -P -q -t --collect --pipe --pty --same-dir --scope --user --wait",
        )
    },
    Wrapper {
        joins_options: false,
        variable: "-x",
        ..plain(
            "mpirun mpiexec",
            0,
            "--allow-run-as-root --oversubscribe --tag-output",
        )
    },
    Wrapper {
        kind: Kind::Remote,
        ..plain("ssh", 1, "-4 -6 -A -C -f -n -q -t -T -v -x -X -Y")
    },
    Wrapper {
        kind: Kind::Container,
        subcommands: "container run create exec",
        runs_an_image: true,
        variable: "-e --env",
        ..plain(
            "docker podman nerdctl nvidia-docker",
            1,
            "-d -i -P -q -t --detach --init --interactive --no-healthcheck --oom-kill-disable \
             --privileged --publish-all --quiet --read-only --replace --rm --sig-proxy --tty",
        )
    },
    Wrapper {
        kind: Kind::Container,
        subcommands: "run exec",
        variable: "--env",
        ..plain(
            "kubectl oc",
            1,
            "-i -q -t --attach --command --privileged --rm --stdin --tty",
        )
    },
    Wrapper {
        kind: Kind::Scheduler,
        variables: "--export --container-env",
        ..plain(
            "srun sbatch salloc",
            0,
            "-K -l -O -Q -s -u -v --container-mount-home --container-remap-root \
             --container-writable --exact --exclusive --get-user-env --kill-on-bad-exit --label \
             --no-container-entrypoint --no-container-mount-home --overlap --oversubscribe \
             --no-requeue --parsable --preserve-env --pty --requeue --unbuffered",
        )
    },
    Wrapper {
        kind: Kind::Scheduler,
        subcommands: "exec run",
        runs_an_image: true,
        variables: "--env",
        ..plain(
            "apptainer singularity",
            1,
            "-c -C -e -f -w --cleanenv --compat --contain --containall --fakeroot --no-home --nv \
             --nvccli --rocm --userns --writable --writable-tmpfs",
        )
    },
    Wrapper {
        kind: Kind::Scheduler,
        subcommands: "start exec",
        variable: "-e --env",
        ..plain("enroot", 1, "-r -w --root --rw")
    },
];

pub fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub fn named(program: &str) -> Option<&'static Wrapper> {
    // A notebook puts `!` before a command, and Python has its release in its name.
    let name = program
        .trim_start_matches('!')
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    WRAPPERS.iter().find(|wrapper| has(wrapper.names, name))
}
