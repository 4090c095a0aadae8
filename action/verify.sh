#!/usr/bin/env bash
# The GitHub Action's gate: one run gives the annotations, the job summary and the SARIF file.
set -uo pipefail

summary=$RUNNER_TEMP/draftlock.md
rm -f "$summary" "$SARIF"
read -r -d '' -a arguments <<<"$ARGUMENTS"

draftlock "${COMMAND:-verify}" ${arguments[@]+"${arguments[@]}"} \
    --format github --report "markdown=$summary" --report "code-scanning=$SARIF"
code=$?

echo "exit-code=$code" >>"$GITHUB_OUTPUT"
if [[ -f $SARIF ]]; then echo "sarif-file=$SARIF" >>"$GITHUB_OUTPUT"; fi
if [[ -f $summary ]]; then cat "$summary" >>"$GITHUB_STEP_SUMMARY"; fi
exit "$code"
