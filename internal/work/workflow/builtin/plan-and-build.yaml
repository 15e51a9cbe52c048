name: plan-and-build
description: The agent writes a plan, a person approves it, and the agent carries it out.
steps:
  - name: Backlog
  - name: Plan
    pull_from: Backlog
    mode: plan
    prompt: |
      {{task}}

      Don't make the change yet. Read the code, and answer with a plan: what you will change and where,
      how it will be tested, and what is unclear or risky.
    on_enter: [start_agent]
    on_turn_complete:
      - approval: Carry out this plan?
      - move: Build
  - name: Build
    prompt: The plan is approved. Carry it out.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Review
  - name: Review
    on_turn_start:
      - move: Build
    on_landed:
      - move: Done
  - name: Done
