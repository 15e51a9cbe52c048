- calls:
    - {name: read, arguments: {path: year.sh}}
- calls:
    - name: write
      arguments:
        path: README.md
        content: |
          # Dates in shell

          - `parse_date YYYY-MM-DD` prints the year, month and day, or fails.
          - `day_of_year YEAR MONTH DAY` counts from 1 January.
- text: The README describes both functions.
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
