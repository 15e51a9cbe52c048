name: review-pr
description: The agent reviews a pull request, and changes nothing.
steps:
  - name: Backlog
    mode: plan
  - name: Reading
    pull_from: Backlog
    mode: plan
    prompt: |
      {{task}}

      Review this pull request. Your files are its branch, and Reeve's task_diff tool has its change. Change nothing. Look
      for what is wrong, missing or untested. Your answer is posted on the pull request: list each finding with its file, its
      line and its severity (blocker, major, minor or nit), the worst first. If you found nothing, say what you looked at.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Done
  - name: Done
    mode: plan
    on_turn_start:
      - move: Reading
