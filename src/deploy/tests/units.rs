//! What a systemd unit starts.

use super::engine::listed;

#[test]
fn a_service_has_systemds_words_and_variables() {
    for (lines, expected) in [
        (
            "Environment=\"A=a 'b c'\" B=d\nExecStart=-/bin/engine serve $A ${A} x$B x${B} $$B",
            "a|b c|a 'b c'|x$B|xd|$B",
        ),
        (
            "ExecStart=@/bin/engine name serve \\\n# note\n  \"{\\\"k\\\": 1}\" 5%% %i %h",
            r#"{"k": 1}|5%|$INSTANCE|$HOME"#,
        ),
        (
            "Environment=A=1\nEnvironment=\nExecStart=/bin/env S a\nExecStart=\nExecStart=/bin/env S ${A}",
            "$A",
        ),
        (
            "Environment=A=1\nExecStart=/bin/sh -c ' S $A ${B:-2} $${A}'",
            "1|2|1",
        ),
        (
            "Environment=A=1\nExecStart=:/bin/engine serve ${A}x",
            "${A}x",
        ),
        (
            "EnvironmentFile=-/etc/site\nExecStart=/bin/engine serve ${M}",
            "$M ?/etc/site",
        ),
        (
            "ExecStartPre=/bin/env S b\nExecStart=/bin/docker run --name %n acme/engine a",
            "a",
        ),
    ] {
        let unit = format!("[Unit]\nExecStart=engine serve no\n[Service]\n{lines}");
        assert_eq!(listed(&[("s@.service", &unit)]), [expected], "{lines}");
    }
}

#[test]
fn drop_ins_and_files_of_variables_come_after_the_unit() {
    let unit = (
        "s.service",
        "[Service]\nEnvironment=A=1 B=1 C=1\nExecStart=engine serve $A $B ${C}",
    );
    let later = (
        "s.service.d/20.conf",
        "[Service]\nEnvironment=B=3\nExecStart=\nExecStart=engine serve $A $B",
    );
    let earlier = ("s.service.d/10.conf", "[Service]\nEnvironment=A=2 B=2");
    assert_eq!(listed(&[unit, later, earlier]), ["2|3"]);
    assert_eq!(listed(&[later, unit]), [""; 0]);
    assert_eq!(listed(&[later]), ["$A|3"]);
    let file = ("s.service.d/30.conf", "[Service]\nEnvironmentFile=s.env");
    let variables = ("s.env", "# A=4\nB='5'\nC={\"k\": 1} \n");
    assert_eq!(listed(&[unit, file, variables]), [r#"1|5|{"k": 1}"#]);
}

#[test]
fn a_quadlet_runs_its_image() {
    let quadlet = "[Container]\nImage=ours\nEnvironment=M=a\nVolume=./run.sh:/run.sh:ro\nExec=sh /run.sh 'b c'";
    assert_eq!(
        listed(&[("s.container", quadlet), ("run.sh", " S $M \"$1\"")]),
        ["a|b c"]
    );
}
