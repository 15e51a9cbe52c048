# Copy this to .github/workflows/reeve.yml, and put the repository that you keep Reeve in for OWNER/reeve.
name: Reeve

on:
  workflow_dispatch:
    inputs:
      prompt:
        description: What to do
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  reeve:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # The token is not left where the agent's commands could read it.
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - id: reeve
        uses: OWNER/reeve@main
        with:
          prompt: ${{ inputs.prompt }}
          verify: go test ./...
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ steps.reeve.outputs.branch }}
        run: |
          gh auth setup-git
          git push origin "$BRANCH:refs/heads/$BRANCH-$GITHUB_RUN_ID"
          gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH-$GITHUB_RUN_ID" --title "$(git log -1 --format=%s "$BRANCH")" \
            --body "Verified by Reeve in $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
