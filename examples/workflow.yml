# Save this as .github/workflows/model.yml. OWNER/adequacy is the repository that you took adequacy from.
name: Model
on: pull_request
permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Write the new model's predictions
        run: python predict.py new.csv  # your own command
      - uses: OWNER/adequacy@main
        with:
          old: predictions/old.csv
          new: new.csv
          reseeds: |
            predictions/reseed.csv
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: adequacy-out/compare
