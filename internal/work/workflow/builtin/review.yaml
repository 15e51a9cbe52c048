name: review
description: The agent reviews a branch that exists (task add --from BRANCH), and changes nothing.
steps:
  - name: Backlog
  - name: Reviewing
    pull_from: Backlog
    mode: plan
    prompt: |
      Review the change on this branch: look for what is wrong, missing or untested. Read it with Reeve's task_diff
      tool. Report each finding with its review_finding tool: the file, the line, the text, and the severity, which
      is blocker (it must not land), major, minor or nit.

      {{task}}
    on_enter: [start_agent]
    on_turn_complete:
      - verify
      - move: Reviewed
  - name: Reviewed
    on_enter:
      - approval: Accept this change?
    on_landed:
      - move: Done
  - name: Done
