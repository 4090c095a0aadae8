//! `fix` corrects an exported MTP layer, and only the flags of one that is inside its target.

use super::{BRIEFLY, MIMO, acceptance};
use crate::fix::assert_has_the_weights_of;
use crate::support::gptq::in_gptq;
use crate::support::model::Model;

fn exported(mut model: Model) -> Model {
    model
        .tensors
        .retain(|name, _| name.starts_with(MIMO.prefix));
    model
}

#[test]
fn an_exported_layer_gets_its_weights_back() {
    let [embedding, hidden, last] = MIMO.norms;
    let sound = MIMO.model();
    let exchanged = sound
        .clone()
        .with_tensor(embedding, sound.tensors[hidden].clone())
        .with_tensor(hidden, sound.tensors[embedding].clone());
    let expected = acceptance(&MIMO.test(&sound, ""));
    for (faulty, is_exact) in [
        (MIMO.with_halves_swapped(exchanged), true),
        (MIMO.with_norms_offset(&[last]), false),
    ] {
        let project = MIMO.project(&sound);
        project.save("draft", &exported(faulty));
        project.add_to_pair_file(
            "[draft]\npath = '../../draft'\n[evidence]\nurl = 'https://example.com'",
        );
        let run = project
            .json(&format!("fix --output out {BRIEFLY}"))
            .exits(0);
        assert!((acceptance(&run) / expected - 1.0).abs() < 0.02);
        if is_exact {
            assert_has_the_weights_of(&project, "out", &exported(sound.clone()));
        }
    }
}

#[test]
fn packed_columns_move_with_their_scales() {
    let sound = MIMO.model();
    let accepted = |draft: Model, command: &str| {
        let project = MIMO.project(&sound);
        project.save("draft", &in_gptq(&exported(draft)));
        project.add_to_pair_file(
            "[draft]\npath = '../../draft'\n[evidence]\nurl = 'https://example.com'",
        );
        // No engine builds this projection quantised, which leaves the pair unproven.
        acceptance(&project.json(&format!("{command} {BRIEFLY}")).exits(3))
    };
    let fixed = accepted(MIMO.with_halves_swapped(sound.clone()), "fix --output out");
    assert!((fixed / accepted(sound.clone(), "test") - 1.0).abs() < 0.02);
}

#[test]
fn inside_its_target_only_flags_are_fixed() {
    let project = MIMO.project(&MIMO.with_halves_swapped(MIMO.model()));
    let before = project.contents("target");
    let run = project.json(&format!("fix --output out --draft-tokens 9 {BRIEFLY}"));
    run.exits(1)
        .says("only the pair file's flags can be fixed")
        .says("behaviour::mend was not made");
    assert_eq!(project.list("out"), ["pair.toml"]);
    assert!(project.read("out/pair.toml").contains("draft_tokens = 4"));
    assert!(project.contents("target") == before);
}
