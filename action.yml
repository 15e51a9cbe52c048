name: Reeve
description: Run a coding agent in a sandbox, and get back a branch that is proven to pass.

inputs:
  prompt:
    description: What to do.
    required: true
  verify:
    description: The commands that must pass, one to a line.
    required: true
  model:
    description: The model, as PROVIDER/MODEL. Give its key in the step's env.
    default: ""
  max-cost:
    description: The cap on cost, in US dollars.
    default: "5"
  timeout:
    description: The cap on time.
    default: 30m
  arguments:
    description: More arguments for `reeve run`, one to a line.
    default: ""
  working-directory:
    description: The repository, as actions/checkout left it.
    default: .

outputs:
  outcome:
    description: verified, or why not. The step fails unless it is verified.
    value: ${{ steps.run.outputs.outcome }}
  branch:
    description: The local branch that has the work, verified or not. The action pushes nothing.
    value: ${{ steps.run.outputs.branch }}
  events:
    description: The file with the run's events and its result, as JSON Lines.
    value: ${{ steps.run.outputs.events }}

runs:
  using: composite
  steps:
    - name: Set up Go
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - name: Build Reeve
      id: build
      shell: bash
      run: CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$RUNNER_TEMP/reeve" .

    # Ubuntu forbids the user namespaces that the strongest sandbox needs. A runner of your own is left as it is.
    - name: Allow the sandbox
      if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -qq -y bubblewrap
        sudo sysctl -q -e kernel.apparmor_restrict_unprivileged_userns=0

    # Inputs come by the environment, so that none is read as a command.
    - name: Run
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        flags=(--worktree --json --max-cost "$INPUT_MAX_COST" --timeout "$INPUT_TIMEOUT")
        [[ -z $INPUT_MODEL ]] || flags+=(--model "$INPUT_MODEL")
        [[ $INPUT_VERIFY =~ [^[:space:]] ]] || { echo "::error::verify is empty, so nothing would prove the work"; exit 2; }
        while read -r line; do [[ -z $line ]] || flags+=(--verify "$line"); done <<<"${INPUT_VERIFY//$'\r'/}"
        while read -r line; do [[ -z $line ]] || flags+=("$line"); done <<<"${INPUT_ARGUMENTS//$'\r'/}"
        events=$(mktemp "$RUNNER_TEMP/reeve-XXXXXX") status=0
        "$RUNNER_TEMP/reeve" run - "${flags[@]}" <<<"$INPUT_PROMPT" >"$events" || status=$?
        {
          echo "events=$events"
          jq -r 'select(.type == "result") | "outcome=\(.outcome)", "branch=\(.branch)"' "$events"
        } >>"$GITHUB_OUTPUT"
        jq -r 'select(.type == "result") | "Reeve: **\(.outcome)**, after \(.attempts) attempts."' "$events" >>"$GITHUB_STEP_SUMMARY"
        jq -c 'select(.type == "result") | {outcome, reason, branch, usage}' "$events"
        exit "$status"
