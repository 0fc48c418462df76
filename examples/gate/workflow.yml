# Copy this to .github/workflows/gate.yml. It expects a checkout of adequacy in vendor/adequacy.
name: Release gate
on: [pull_request]
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install './vendor/adequacy[gate]'
      - run: adequacy gate gate.toml --out gate-report
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate-report
          path: gate-report
