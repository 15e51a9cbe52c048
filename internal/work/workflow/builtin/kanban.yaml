name: kanban
description: The agent does the task, the checks prove it, and it waits to be landed.
steps:
  - name: Backlog
  - name: In Progress
    pull_from: Backlog
    on_enter: [start_agent]
    on_turn_complete:
      - move: Review
  - name: Review
    on_turn_start:
      - move: In Progress
    on_landed:
      - move: Done
  - name: Done
