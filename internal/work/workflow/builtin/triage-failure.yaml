name: triage-failure
description: The agent looks into an error, and drafts an issue about it.
steps:
  - name: Backlog
    mode: plan
  - name: Reading
    pull_from: Backlog
    mode: plan
    proof: green
    prompt: |
      {{task}}

      Find where in this repository the error comes from, and change nothing. Draft an issue: a title that names the fault,
      and a body in Markdown with the likely cause, its file and line, how to bring it about, and how it might be mended. Say
      so where you are guessing. If one of the open issues is about the same fault, give its key as existing, and let the
      body say only what this error adds.
    on_enter: [start_agent]
    on_turn_complete:
      - move: Done
  - name: Done
    mode: plan
    on_turn_start:
      - move: Reading
