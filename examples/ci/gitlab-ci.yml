# Add this to .gitlab-ci.yml, and set three masked variables in the project: ANTHROPIC_API_KEY, REEVE_SOURCE (the git
# address that you keep Reeve at) and PUSH_TOKEN (an access token with write_repository). Start it with "New pipeline".
variables:
  PROMPT:
    value: ""
    description: What Reeve is to do
    expand: false

reeve:
  image: golang:1.26
  timeout: 45m
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $PROMPT != ""
  before_script:
    - apt-get update -qq && apt-get install -qq -y bubblewrap jq
    - git clone --quiet --depth 1 "$REEVE_SOURCE" /tmp/reeve
    - CGO_ENABLED=0 go -C /tmp/reeve build -o /usr/local/bin/reeve .
  script:
    # The job's token is not left where the agent's commands could read it.
    - git remote set-url origin "$CI_PROJECT_URL.git"
    - printf '%s' "$PROMPT" | reeve run - --worktree --verify "go test ./..." --max-cost 5 --timeout 30m --json >reeve.jsonl
    - branch=$(jq -r 'select(.type == "result") | .branch' reeve.jsonl)
    - |
      git -c credential.helper='!f() { echo username=reeve; echo "password=$PUSH_TOKEN"; }; f' push origin \
        -o merge_request.create -o merge_request.target="$CI_COMMIT_REF_NAME" "$branch:refs/heads/$branch-$CI_PIPELINE_ID"
  artifacts:
    when: always
    paths: [reeve.jsonl]
