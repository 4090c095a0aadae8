//! A pair through its life, from `init` to a restore with no hub.

use crate::support::tiny::{TARGET, eagle3, retrained, target};
use crate::support::{PAIR_FILE, Project, column};

/// References for the pair's models at each turn.
pub struct Story {
    pub target: String,
    pub draft: String,
    pub new_card: String,
    /// Passes `check`, and does not work.
    pub dead: String,
    pub better: String,
    pub flags: &'static str,
}

impl Story {
    /// Up to the bundle, which it leaves in `p.tar`.
    pub fn tell(&self, project: &Project) {
        let Self {
            target,
            draft,
            new_card,
            dead,
            better,
            flags,
        } = self;
        project
            .run(&format!("init p --target {target} --draft {draft}"))
            .exits(0);
        project.write(
            PAIR_FILE,
            format!("# Chat traffic.\n{}", project.read(PAIR_FILE)),
        );
        project.json("verify").finds(&["record::missing"]).exits(3);
        project.run(&format!("lock {flags}")).exits(0);
        project.json_without_writing("verify").finds(&[]).exits(0);

        let card = project
            .run(&format!("upgrade p --draft {new_card}"))
            .exits(0);
        assert!(
            card.stdout
                .starts_with("changes since record 1: draft card only\n"),
            "{}",
            card.stdout
        );
        card.says("a difference of 0.00 (0.00 to 0.00)");
        let second = project.read(PAIR_FILE);

        project
            .run(&format!("check --target {target} --draft {dead}"))
            .exits(0);
        let refused = project.json_without_writing(&format!("upgrade p --draft {dead}"));
        refused
            .finds(&[
                "behaviour::like-control",
                "behaviour::below-floor",
                "behaviour::drop",
            ])
            .exits(1);

        project
            .run(&format!("upgrade p --draft {better} --reason retrained"))
            .exits(0);
        project.json("verify").finds(&[]).exits(0);
        let diff = project.json_without_writing("diff p").exits(0);
        assert_eq!(
            diff.changes(),
            ["draft source", "draft weights model.safetensors"]
        );

        let restored = project.run("restore p").exits(0).says("back at record 2");
        assert!(
            restored
                .stdout
                .lines()
                .last()
                .unwrap()
                .contains("--speculative-algorithm EAGLE3")
        );
        assert_eq!(project.read(PAIR_FILE), second);
        assert!(second.starts_with("# Chat traffic.\n"));
        project.json("verify").finds(&[]).exits(0);
        let log = project.json_without_writing("log p").exits(0);
        assert_eq!(
            column(&log.pair()["history"], "action"),
            ["restore", "upgrade", "upgrade", "lock"]
        );

        project
            .run("export p --as bundle --with-target --output p.tar")
            .exits(0);
    }

    /// On another machine: no hub, no cache and no checkout.
    pub fn end_elsewhere(project: &Project) -> Project {
        let elsewhere = Project::empty();
        elsewhere.hub.stop();
        std::fs::copy(project.path("p.tar"), elsewhere.path("p.tar")).unwrap();
        elsewhere.json("restore --from p.tar").finds(&[]).exits(0);
        for side in ["target", "draft"] {
            assert_eq!(
                elsewhere.record(1)[side]["files"],
                project.record(2)[side]["files"]
            );
        }
        let rerun = elsewhere
            .json_without_writing("verify --rerun")
            .finds(&[])
            .exits(0);
        assert_eq!(rerun.pair()["comparisons"][0]["other_outputs"], 0);
        assert!(
            elsewhere.list("hf").is_empty(),
            "the shared cache is left alone"
        );
        elsewhere
    }
}

#[test]
fn a_pair_lives_through_upgrades_and_comes_back_with_no_hub() {
    let project = Project::empty();
    let publish = |repo: &str, model| format!("{repo}@{}", project.hub.publish(repo, &model));
    let card = format!("---\nbase_model: {TARGET}\n---\nNow with a description.\n");
    let story = Story {
        target: publish(TARGET, target()),
        draft: publish("acme/draft", eagle3()),
        new_card: publish("acme/draft", eagle3().with_file("README.md", &*card)),
        dead: publish("acme/draft", eagle3().with_shuffled_head()),
        better: publish("acme/draft", retrained(1).with_file("README.md", &*card)),
        flags: "",
    };
    story.tell(&project);
    project.hub.stop();
    project.json("verify").exits(4);

    let elsewhere = Story::end_elsewhere(&project);
    assert_eq!(
        format!("# Chat traffic.\n{}", elsewhere.read(PAIR_FILE)),
        project.read(PAIR_FILE)
    );
    let line = elsewhere.run("export --as sglang").exits(0).stdout;
    elsewhere
        .launch("check --offline", &line)
        .exits(0)
        .says("restored/models--acme--draft");
}
