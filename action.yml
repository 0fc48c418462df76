name: adequacy compare
description: Fail if a new model is worse than the old one by more than noise, going by their tables of predictions.
branding: {icon: bar-chart-2, color: blue}

inputs:
  old:
    description: The old model's table of predictions.
    required: true
  new:
    description: The new model's table of predictions, on the same test set.
    required: true
  reseeds:
    description: The tables of the old recipe trained again with other seeds, one path a line.
  metric:
    description: The metric, such as f1, roc_auc or rmse. By default it is accuracy.
  options:
    description: Further options of `adequacy compare`, one a line, as in --margin=0.01.
  out:
    description: The folder for comparison.html, summary.md and junit.xml.
    default: adequacy-out/compare

# The inputs reach the scripts only as variables, so that nothing in them is run.
runs:
  using: composite
  steps:
    - name: Install adequacy-lite
      shell: bash
      run: |
        python -m venv "$RUNNER_TEMP/adequacy"
        PATH="$RUNNER_TEMP/adequacy/bin:$PATH"
        python -m pip install --quiet --no-compile "$GITHUB_ACTION_PATH/lite"

    - name: Compare the models
      shell: bash
      env:
        OLD: ${{ inputs.old }}
        NEW: ${{ inputs.new }}
        RESEEDS: ${{ inputs.reseeds }}
        METRIC: ${{ inputs.metric }}
        OPTIONS: ${{ inputs.options }}
        OUT: ${{ inputs.out }}
      run: |
        PATH="$RUNNER_TEMP/adequacy/bin:$PATH"
        arguments=("--out=$OUT")
        if [[ -n $METRIC ]]; then arguments+=("--metric=$METRIC"); fi
        while read -r line; do
          if [[ -n $line ]]; then arguments+=("--reseed=$line"); fi
        done <<<"$RESEEDS"
        while read -r line; do
          if [[ -n $line ]]; then arguments+=("$line"); fi
        done <<<"$OPTIONS"

        # The log shows names and texts from the tables, which the runner must not take for its commands.
        token=adequacy-$RANDOM$RANDOM$RANDOM$RANDOM
        echo "::stop-commands::$token"
        status=0
        adequacy compare "${arguments[@]}" -- "$OLD" "$NEW" 2>&1 || status=$?
        echo "::$token::"

        if ((status <= 1)); then
          cat -- "$OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
        else
          echo "**adequacy could not compare the models.** The log says why." >>"$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
