name: feature
description: A failing test first, then the code that makes it pass, then a review by a fresh mind and by a person.
steps:
  - name: Backlog
  - name: Red
    pull_from: Backlog
    proof: red
    prompt: |
      {{task}}

      For now, write only a test for this. It must fail because the behaviour is missing, and for no other reason.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Green
  - name: Green
    proof: red_green
    prompt: Now make that test pass, without weakening it.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Review
  - name: Review
    mode: plan
    prompt: |
      Another agent has done the task below, and its checks pass. Review the change: look for what is wrong,
      missing or untested. Read it with Reeve's task_diff tool. Report each finding with its review_finding tool:
      the file, the line, the text, and the severity, which is blocker (it must not land), major, minor or nit.

      {{task}}
    on_enter: [fresh_context, start_agent]
    on_turn_complete:
      - move: Approval
  - name: Approval
    on_enter:
      - approval: Accept this change?
    on_turn_start:
      - move: Green
    on_landed:
      - move: Done
  - name: Done
