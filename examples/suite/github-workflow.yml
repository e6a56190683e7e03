# Copy to .github/workflows/verify.yml, and change the two marked lines.
name: verify
on: [push, pull_request]
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --path . # the folder of tracedb's source
      - run: examples/suite/ci.sh # the folder of your suite
      - if: always()
        run: cat results/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: results/
