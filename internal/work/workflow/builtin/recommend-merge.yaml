name: recommend-merge
description: The agent recommends for or against merging a pull request, and changes nothing.
steps:
  - name: Backlog
    mode: plan
  - name: Reading
    pull_from: Backlog
    mode: plan
    prompt: |
      {{task}}

      Say whether this pull request should be merged. Your files are its branch, and Reeve's task_diff tool has its change.
      Change nothing. Weigh the change itself, its tests, its checks, and what reviewers have asked for and not got. Your answer
      is posted on the pull request. Begin it with "Merge" or "Do not merge", and then give the reasons and the risks.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Done
  - name: Done
    mode: plan
    on_turn_start:
      - move: Reading
