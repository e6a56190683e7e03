#!/bin/sh
# The CI job: verifies the suite, seals the result and audits the bundle. It needs tracedb on PATH,
# and writes into results/. It fails if any case does, and leaves the reports behind even then.
set -eu
here=$(dirname "$0")
mkdir -p results
export TRACEDB=results/trace.db

tracedb verify "$here/suite.toml" --junit results/junit.xml --markdown results/report.md
tracedb seal -o results/evidence.zip
tracedb audit results/evidence.zip --program "$here/../demo/original.z3"
