#!/usr/bin/env bash
# Unpacks the program from the archive at RELEASE_URL, if that archive's digest is RELEASE_SHA256.
set -euo pipefail

refuse() {
    echo "::error::$1"
    exit 1
}

expected=$(tr -d '[:space:]' <<<"$RELEASE_SHA256" | tr '[:upper:]' '[:lower:]')
expected=${expected#sha256:}
if [[ -z $RELEASE_URL || ! $expected =~ ^[0-9a-f]{64}$ ]]; then
    refuse "give both release-url and release-sha256, which is that archive's 64 digits in SHA256SUMS"
fi

archive=$RUNNER_TEMP/draftlock.tar.gz
curl --fail --silent --show-error --location --retry 3 --output "$archive" --url "$RELEASE_URL"
actual=$(shasum -a 256 <"$archive" | cut -d ' ' -f 1)
if [[ $actual != "$expected" ]]; then
    refuse "the archive at release-url has the SHA-256 $actual, and release-sha256 is $expected"
fi

mkdir -p "$RUNNER_TEMP/draftlock/bin"
tar -xzf "$archive" -C "$RUNNER_TEMP/draftlock/bin" draftlock
