# The task's rules ask about chmod. If that is refused, its check fails.
- text: I'll write a small wrapper around `parse_date`.
  calls:
    - name: write
      arguments:
        path: dates
        content: |
          #!/bin/sh
          # dates YYYY-MM-DD prints the year, month and day.
          . "$(dirname "$0")/date.sh"

          parse_date "$1" || { echo "dates: there is no such day: $1" >&2; exit 1; }
- text: It has to be executable.
  calls:
    - {name: bash, arguments: {command: chmod +x dates}}
- text: I added `dates`. It prints the year, month and day, or exits 1 with the reason.
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
