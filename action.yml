name: draftlock
description: Checks that each speculative-decoding pair and its deployments are still what its newest record says

inputs:
  command:
    description: "`verify` for the gate, or `scan` to audit the servers in the deployment files"
    default: verify
  args:
    description: Its pairs or paths and its flags, split at white space
    default: ""
  working-directory:
    description: The folder that holds pairs/, or that is scanned
    default: .
  hf-token:
    description: A token for gated or private repositories
    default: ""
  release-url:
    description: The URL of a release's .tar.gz for this runner. Without it, draftlock is built from the action's source
    default: ""
  release-sha256:
    description: That archive's SHA-256, from the release's SHA256SUMS
    default: ""
  upload-sarif:
    description: "Whether to send the findings to code scanning, which needs `security-events: write`"
    default: "false"

outputs:
  exit-code:
    description: 0 pass, 1 fail, 2 bad input, 3 unproven, 4 the environment failed
    value: ${{ steps.verify.outputs.exit-code }}
  sarif-file:
    description: The findings that are not accepted, as SARIF
    value: ${{ steps.verify.outputs.sarif-file }}

runs:
  using: composite
  steps:
    - shell: bash
      run: echo "$RUNNER_TEMP/draftlock/bin" >> "$GITHUB_PATH"

    - id: release
      if: inputs.release-url != '' || inputs.release-sha256 != ''
      shell: bash
      env:
        RELEASE_URL: ${{ inputs.release-url }}
        RELEASE_SHA256: ${{ inputs.release-sha256 }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - id: source
      if: steps.release.outcome == 'skipped'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$({ cat Cargo.toml Cargo.lock build.rs; find src docs/codes.md -type f | sort | xargs cat; } | git hash-object --stdin)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"

    - id: built
      if: steps.release.outcome == 'skipped'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/draftlock
        key: draftlock-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - if: steps.release.outcome == 'skipped' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/draftlock"

    # Saved before the gate runs, so that a failing pair does not cost another build.
    - if: steps.release.outcome == 'skipped' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/draftlock
        key: ${{ steps.built.outputs.cache-primary-key }}

    - id: verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.args }}
        HF_TOKEN: ${{ inputs.hf-token || env.HF_TOKEN }}
        SARIF: ${{ runner.temp }}/draftlock.sarif
      run: bash "$GITHUB_ACTION_PATH/action/verify.sh"

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.verify.outputs.sarif-file != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.verify.outputs.sarif-file }}
        category: draftlock/${{ inputs.working-directory }}
