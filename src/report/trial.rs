//! A trial as lines of a summary.

use super::summary::Summary;
use crate::support::text::{count, join, percent};
use crate::trial::ServerSummary;
use crate::trial::{Comparison, Mode, Probe, Trial};

impl Summary {
    pub fn trial(&mut self, trial: &Trial) {
        let machine = match &trial.server {
            Some(server) => format!("on {server}"),
            None => format!(
                "{} ({}), {} weights",
                trial.device, trial.kernel, trial.dtype.target
            ),
        };
        for (role, server) in [("server", &trial.server), ("baseline", &trial.baseline)] {
            server.iter().for_each(|server| self.server(role, server));
        }
        let set = &trial.prompt_set;
        let length = trial.max_new_tokens;
        match &trial.probe {
            Some(probe) => self.probe(probe, &machine),
            None => self.row(
                "trial",
                format!(
                    "{} of {}, up to {length} new tokens",
                    count(set.count, "prompt"),
                    set.name
                ),
            ),
        }
        if trial.dtype.activations_quantised == Some(false) {
            let fact = "the weights are quantised; activations and the KV cache were not quantised";
            self.row("precision", fact);
        }
        if let (Some(card), Some(driver)) = (&trial.card, &trial.driver) {
            self.row("card", format!("{card}, driver {driver}"));
        }
        for mode in &trial.modes {
            self.row("mode", format!("{}, {machine}", mode.name));
            self.mode(mode, trial.floor);
        }
        for mode in &trial.modes_not_run {
            self.row("not run", format!("{}: {}", mode.name, mode.reason));
        }
        if let Some(weights) = trial.weights.as_ref().filter(|w| w.faults.is_empty()) {
            let tensors = count(weights.tensors, "tensor");
            self.row("weights", format!("no damage in any value of {tensors}"));
        }
        if let Some(result) = trial.diagnosis.as_ref().and_then(|d| d.nothing_helps()) {
            self.row("search", result);
        }
        let names = |rejected: bool| {
            let controls = trial.artifact_controls.iter();
            join(controls.filter(|c| c.rejected == rejected).map(|c| &c.name))
        };
        for (name, controls) in [("rejected", names(true)), ("let through", names(false))] {
            if !controls.is_empty() {
                self.row(name, controls);
            }
        }
    }

    pub fn server(&mut self, role: &'static str, server: &ServerSummary) {
        let parts = [
            Some(server.to_string()),
            server.target.clone(),
            server.draft.as_ref().map(|draft| format!("with {draft}")),
            server.method.clone(),
            server.tree.map(|tree| format!("tree {tree}")),
            server.dtype.clone(),
            server.quantisation.clone(),
        ];
        self.row(role, join(parts.into_iter().flatten()));
        self.row("", format!("not reported: {}", join(&server.not_reported)));
    }

    pub fn comparisons(&mut self, comparisons: &[Comparison]) {
        for comparison in comparisons {
            self.row("compared", compared(comparison));
        }
    }

    fn mode(&mut self, mode: &Mode, floor: f64) {
        if let Some(limit) = mode.beyond_draft_positions {
            self.row("", format!("it goes beyond the draft's {limit} positions"));
        }
        let mut floor = format!("; the floor is {floor:.2}");
        if mode.name.is_greedy() {
            let equal = mode.prompts.iter().filter(|p| p.equals_plain == Some(true));
            let equal = equal.count();
            let all = mode.prompts.len();
            if mode.prompts.iter().any(|p| p.equals_plain.is_some()) {
                self.row(
                    "output",
                    format!("equals plain greedy output on {equal} of {all}"),
                )
            } else {
                self.row("output", "not compared with a --baseline")
            }
        } else {
            floor.clear();
        }
        let Some(length) = mode.acceptance_length else {
            return self.row("acceptance", "too little output to measure");
        };
        self.row(
            "acceptance",
            format!("{length} tokens a verify step{floor}"),
        );
        if !mode.rate_by_depth.is_empty() {
            self.row("by depth", percentages(&mode.rate_by_depth));
        }
        for control in &mode.controls {
            let length = control.acceptance_length.mean;
            let lead = control.difference;
            self.row(
                "control",
                format!(
                    "{length:.2} with {}; the pair leads by {lead}",
                    control.name
                ),
            );
        }
    }

    fn probed_lengths(&mut self, probe: &Probe) {
        let (Some(length), Some(share)) = (probe.length_in_words(), probe.greedy_share) else {
            return;
        };
        let basis = if probe.is_exact() {
            "exact, since the answers are the target's own".to_owned()
        } else {
            let share = (100.0 * share).floor();
            format!(
                "an estimate, since {share}% of the answers' tokens are the target's own choice"
            )
        };
        self.row(
            "acceptance",
            format!("{length} tokens a verify step; {basis}"),
        );
        for other in &probe.other_trees {
            self.row(
                "",
                format!("{} with the tree {}", other.acceptance_length, other.tree),
            );
        }
    }

    fn probe(&mut self, probe: &Probe, machine: &str) {
        let texts = count(probe.prompts.len(), "transcript");
        let positions = count(probe.positions, "position");
        self.row(
            "probe",
            format!(
                "{texts} of {}, {positions}, {machine}",
                probe.transcripts.name
            ),
        );
        if probe.streamed {
            self.row(
                "weights",
                "streamed from the hub and not kept; no digest covers what was read",
            );
        }
        let Some(agreement) = probe.agreement else {
            return self.row("agreement", "too little text to measure");
        };
        let agreement = agreement.in_percent("%");
        let floor = percent(probe.floor);
        self.row(
            "agreement",
            format!("{agreement} with the target's next token; the floor is {floor}"),
        );
        self.row("by depth", percentages(&probe.agreement_by_depth));
        self.probed_lengths(probe);
        for control in &probe.controls {
            let shares = percentages(&control.agreement_by_depth);
            let lead = control.difference.in_percent(" points");
            self.row(
                "control",
                format!("{shares} with {}; the pair leads by {lead}", control.name),
            );
        }
    }
}

fn percentages(shares: &[f64]) -> String {
    join(shares.iter().copied().map(percent))
}

pub fn compared(comparison: &Comparison) -> String {
    let Comparison {
        record,
        mode,
        before,
        after,
        difference,
        prompts,
        other_outputs,
    } = comparison;
    let mode = if comparison.is_of_probes() {
        comparison.subject()
    } else {
        mode.to_string()
    };
    let mut text = format!(
        "{:.2} against {:.2} in record {record} ({mode}): a difference of {difference} on {}",
        after.mean,
        before.mean,
        count(*prompts, "paired prompt")
    );
    if *other_outputs > 0 {
        text += &format!("; the output differs on {other_outputs}");
    }
    text
}
