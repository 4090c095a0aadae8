//! What an image starts.

use super::engine::{listed, scanned};
use crate::deploy::Software;

#[test]
fn the_entry_point_and_the_command_of_the_last_stage_are_run() {
    for (text, expected) in [
        (
            "FROM acme/engine\nCMD [\"a\", \\\n# note\n\n \"{\\\"k\\\": $K}\"]",
            r#"a|{"k": $K}"#,
        ),
        (
            "FROM os\nENTRYPOINT [\"engine\", \"serve\"]\nCMD [\"a\"]\ncmd [\"b\"]",
            "b",
        ),
        ("FROM os\nCMD [\"b\"]\nENTRYPOINT exec S a", "a"),
        (
            "ARG M=a\nFROM os\nARG M K=1\nENV A=$M B=\"${X:-b c}\"\nENV C d e\nCMD S $A \"$B\" \"$C\" $K",
            "a|b c|d e|$K",
        ),
        (
            "FROM os AS base\nENV M=a\nCMD [\"b\"]\nFROM os\nENV M=c\nFROM base\nENTRYPOINT [\"sh\", \"-c\", \" S $M $0\"]",
            "a|$0",
        ),
        (
            "FROM acme/engine\nENTRYPOINT []\nCMD [\"python\", \"-m\", \"engine.server\", \"a\"]",
            "a",
        ),
        (
            "# escape=`\nFROM ours\nCMD [\"--draft\", `\n\"a\"]",
            "--draft|a",
        ),
        (
            "FROM os\nARG K=1\nCOPY <<EOF /s.sh\n S $K \\$1\nEOF\nCMD [\"/s.sh\", \"b\"]",
            "1|b",
        ),
        (
            "FROM os\nRUN --mount=type=cache,target=/c cat > /s.sh <<'EOF'\nCMD=a; S $CMD\nEOF\nCMD sh /s.sh",
            "a",
        ),
    ] {
        assert_eq!(listed(&[("Dockerfile", text)]), [expected], "{text}");
    }
    assert_eq!(
        listed(&[("Dockerfile", "FROM os\nRUN S a\nCMD sleep 9")]),
        [""; 0]
    );
}

#[test]
fn a_copied_script_is_followed() {
    for lines in [
        "COPY docker/run.sh /usr/local/bin/\nENTRYPOINT [\"run.sh\"]",
        "WORKDIR /app\nCOPY --chmod=755 run.sh .\nENTRYPOINT [\"./run.sh\"]",
        "COPY [\"run.sh\", \"/start\"]\nENTRYPOINT [\"bash\", \"/start\"]",
        "COPY *.sh /opt\nENTRYPOINT [\"/opt/run.sh\"]",
        "COPY . /opt\nENTRYPOINT [\"/opt/run.sh\"]",
    ] {
        let text = format!("FROM os\nENV M=a\n{lines}\nCMD [\"b\"]");
        let files = [
            ("docker/gpu.Dockerfile", &*text),
            ("docker/run.sh", "exec S ${M:-x} \"$@\""),
        ];
        assert_eq!(listed(&files), ["a|b"], "{lines}");
    }
}

#[test]
fn an_install_comes_after_the_base_image() {
    let text = "ARG V=1\nFROM acme/engine:$V\nARG W=2\nRUN <<EOF\npip install engine==$W\nEOF\nCMD [\"a\"]";
    let place = scanned(&[("Containerfile", text)], &[])
        .unwrap()
        .remove(0)
        .process
        .place;
    let [
        Software::Image(image),
        Software::Package { pin: Some(pin), .. },
    ] = &place.software[..]
    else {
        panic!("{:?}", place.software);
    };
    assert_eq!(
        [image.tag.sources(), pin.sources()],
        [[(6, "1")], [(34, "2")]]
    );
}

#[test]
fn a_file_of_requirements_pins_the_release() {
    let text = "FROM acme/engine:1\nCOPY r.txt /\nRUN pip install -r /r.txt\nCMD [\"a\"]";
    let files = [
        ("Dockerfile", text),
        ("r.txt", "other==3\nengine[all]==2 # ours\n"),
    ];
    let place = scanned(&files, &[]).unwrap().remove(0).process.place;
    let Some(Software::Package { pin: Some(pin), .. }) = place.software.last() else {
        panic!("{:?}", place.software);
    };
    assert_eq!(pin.sources(), [(22, "2")]);
}

#[test]
fn an_earlier_stage_that_runs_a_server_is_listed_too() {
    let text = "FROM acme/engine AS fast\nCMD [\"a\"]\nFROM acme/engine AS build\nFROM acme/engine\nCMD [\"b\"]";
    assert_eq!(listed(&[("Dockerfile", text)]), ["b", "a"]);
}
