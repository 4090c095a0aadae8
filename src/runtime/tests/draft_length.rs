//! Adaptive lengths and traces, against plain decoding and against each other.

use super::{backends, load, seeded, stop_after};
use crate::runtime::decode::predictor::{Examples, Predictor};
use crate::runtime::{
    Decoding, DraftLengthPolicy, Drafter, Length, Request, TargetVerifier, chain, plain, speculate,
    trace,
};

const LONGEST: usize = 4;

/// A target that drafts for itself is always right, and a random head seldom.
#[test]
fn every_pace_gives_plain_output_and_the_oracle_wastes_no_token() {
    let prompts = [vec![5, 9, 2], vec![40, 7, 7, 61, 3], vec![11]];
    let requests = Request::all(prompts.iter().map(Vec::as_slice), 0);
    let stop = stop_after(14);
    let pairs = [
        ("llama3", "targets/llama3"),
        ("llama-deep", "drafts/eagle3-official"),
    ];
    for ((target, draft), backend) in pairs
        .into_iter()
        .flat_map(|pair| backends().map(move |backend| (pair, backend)))
    {
        let (target, draft) = load(&seeded(&format!("targets/{target}"), Some(draft)), backend);
        let traces = trace(&target, &draft, LONGEST, &requests, &stop).unwrap();
        let reaches: Vec<&[usize]> = traces.iter().map(|trace| &trace.reaches[..]).collect();
        // Any predictor will do, as long as it asks for several lengths and for none.
        let examples = Examples {
            inputs: traces[0].inputs.clone(),
            lengths: (0..13).map(|at| at % 2 * 3).collect(),
        };
        let predictor = Predictor::train(&examples, &examples, LONGEST).unwrap();
        let predicted = Length::Predicted(&predictor, &target.embeddings.embed_tokens);

        let greedy = Decoding {
            stop: stop.clone(),
            sampler: None,
        };
        let expected = plain::decode(&target, &requests, &greedy).unwrap();
        let decode = |length, threshold, batch: usize| {
            let drafter = Drafter {
                policy: DraftLengthPolicy { length, threshold },
                ..Drafter::new(&draft, chain(LONGEST))
            };
            let live = TargetVerifier {
                target: &target,
                sampler: None,
            };
            let mut all = speculate::decode(&live, &drafter, &requests[..batch], &stop).unwrap();
            for (ours, plain) in all.iter().zip(&expected) {
                assert_eq!(ours.output_ids, plain.generation.output_ids);
            }
            all.remove(0)
        };
        for length in [Length::Whole, predicted, Length::Known(&reaches)] {
            decode(length, Some(0.01), 3);
        }

        let whole = decode(Length::Whole, None, 1);
        let oracle = decode(Length::Known(&reaches), None, 1);
        assert_eq!(oracle.accepted, whole.accepted);
        assert_eq!(oracle.drafted, oracle.accepted.iter().sum::<usize>());
        assert_eq!(whole.drafted, LONGEST * whole.accepted.len());
        let timid = decode(Length::Whole, Some(1.5), 1);
        assert_eq!(timid.drafted, timid.accepted.len());

        // In a run it must read just what it was trained on, and a skipped round must cost the draft nothing.
        let run = decode(predicted, None, 1);
        let wanted = predictor.lengths(&examples.inputs).unwrap();
        assert!(wanted.contains(&0) && wanted.iter().any(|length| *length > 1));
        let mut at = 0;
        let mut drafted = 0;
        for accepted in run.accepted {
            assert_eq!(accepted, wanted[at].min(reaches[0][at]));
            (at, drafted) = (at + accepted + 1, drafted + wanted[at]);
        }
        assert_eq!(run.drafted, drafted);
    }
}
