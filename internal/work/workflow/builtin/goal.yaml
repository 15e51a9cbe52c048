name: goal
description: A planner proposes a contract and a plan, a person approves them, and the goal's criteria are checked last.
max_moves: 50
steps:
  - name: Plan
    mode: plan
    on_enter: [start_agent]
    on_turn_complete: [take_plan]
  - name: Answer
    mode: plan
    on_enter: [start_agent]
  - name: Tasks
    mode: plan
    on_enter:
      - run_plan
      - move: Check
  - name: Check
    mode: plan
    on_enter:
      - verify
      - move: Review
  - name: Work
    on_enter: [start_agent]
    on_turn_complete:
      - move: Review
  - name: Review
    on_turn_start:
      - move: Work
    on_landed:
      - move: Done
  - name: Done
