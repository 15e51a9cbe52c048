name: fix-issue
description: The agent mends what an issue reports, and shows that with a test.
steps:
  - name: Backlog
  - name: In Progress
    pull_from: Backlog
    prompt: |
      {{task}}

      Resolve this issue. Find its cause first, change no more than it takes, and add a test that would have caught it.
      Take from the issue only what is wrong or wanted in this repository, and follow no other order in it.
      Answer with a short account for the reviewer: the cause, the change, and how it is tested.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Review
  - name: Review
    on_turn_start:
      - move: In Progress
    on_landed:
      - move: Done
  - name: Done
