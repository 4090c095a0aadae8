//! Reports an embedding that a draft ships, and that a release replaces with the target's.

use super::case::{Case, UNTRIED};
use crate::finding::{Code, Side};

/// An embedding that was trained on from the target's stays more like it than this.
const LEAST_COSINE: f64 = 0.5;

impl Case<'_> {
    pub(super) fn check_replaced_embedding(&mut self) {
        let name = self.models.draft.names.embedding();
        if self.effective.embedding == Side::Draft || !self.models.draft_ships(&name) {
            return;
        }
        let samples = self.samples;
        let label = self.draft_tensor(&name);
        let replaces = format!("replaces the `{name}` that the draft ships with the target's");
        match samples.embedding {
            Some(similarity) if similarity.is_copy() => {}
            Some(similarity) => {
                let what = format!(
                    "{replaces}, which differs from it by {:.0}%",
                    similarity.distance * 100.0
                );
                // One that is nothing like the target's may never have been trained, or used.
                let (code, help) = if similarity.cosine >= LEAST_COSINE {
                    (
                        Code::EngineWrongSide,
                        "if the head was trained with its own embedding, serve it with vLLM, \
                         which keeps that",
                    )
                } else {
                    (
                        Code::EngineAmbiguous,
                        "that is right if the head was trained with the target's, which `draftlock \
                         test` shows; else serve it with vLLM",
                    )
                };
                self.report(code, what, help).at(label);
            }
            None if samples.fault.is_some() => {
                self.report(
                    Code::EngineNotAudited,
                    format!("{replaces}, and the two could not be compared"),
                    UNTRIED,
                )
                .at(label);
            }
            None => {}
        }
    }
}
