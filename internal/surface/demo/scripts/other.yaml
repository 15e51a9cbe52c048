# For the tasks and sessions that a person adds.
- repeat: true
  text: |
    I am a **scripted model**: I replay a file, so I can't do work of your own.

    To use a real agent or model, run `reeve serve --open` in your repository.
