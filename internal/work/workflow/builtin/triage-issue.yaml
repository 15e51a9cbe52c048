name: triage-issue
description: The agent reads an issue and the code, says what it is and what to do, and changes nothing.
steps:
  - name: Backlog
    mode: plan
  - name: Reading
    pull_from: Backlog
    mode: plan
    prompt: |
      {{task}}

      Triage this issue. Read the code that it is about, and change nothing. Your answer is posted on the issue, so keep it
      short, and say: whether it is a bug, a request or a question; how urgent it is, and why; the likely cause, with file
      and line; what a fix would take; and what its author has yet to tell. Say so where you are guessing.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Done
  - name: Done
    mode: plan
    on_turn_start:
      - move: Reading
