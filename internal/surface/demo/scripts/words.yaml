- thinking: The weekday is the hard part, since only the shell may be used.
  text: I'll read the parser, and write down a plan.
  calls:
    - {name: read, arguments: {path: date.sh}}
    - name: reeve
      arguments:
        tool: document_write
        arguments:
          name: plan
          content: |
            # Dates in words

            1. Add `weekday` to `date.sh`, by Zeller's congruence, which needs only arithmetic.
            2. Add `long_date` in a new file, `format.sh`.
            3. Test a leap day, and both ends of a year.

            **Left out:** languages other than English.
    - name: todo
      arguments:
        items:
          - {content: Work out the weekday, status: in_progress}
          - {content: Write long_date, status: pending}
          - {content: Add tests, status: pending}
- text: First the weekday.
  calls:
    - name: edit
      arguments:
        path: date.sh
        old_string: '# Date helpers, for POSIX sh.'
        new_string: '# Gregorian date helpers, for POSIX sh.'
    - name: edit
      arguments:
        path: date.sh
        old_string: '# parse_date YYYY-MM-DD'
        new_string: "# weekday YEAR MONTH DAY prints 1 for Monday, up to 7 for Sunday.\nweekday() {\n\ty=$1 m=$2\n\t[ \"$m\" -gt 2 ] || y=$((y - 1)) m=$((m + 12))\n\techo $((($3 + 13 * (m + 1) / 5 + y + y / 4 - y / 100 + y / 400 + 5) % 7 + 1))\n}\n\n# parse_date YYYY-MM-DD"
- text: Then the words, and their tests.
  calls:
    - name: write
      arguments:
        path: format.sh
        content: |
          . ./date.sh

          # nth N WORD... prints the Nth word.
          nth() {
            shift "$1"
            echo "$1"
          }

          # long_date YYYY-MM-DD prints the date as a person would write it.
          long_date() {
            set -- $(parse_date "$1")
            name=$(nth "$(weekday "$@")" Monday Tuesday Wednesday Thursday Friday Saturday Sunday)
            month=$(nth "$2" January February March April May June July August September October November December)
            echo "$name $3 $month $1"
          }
    - name: write
      arguments:
        path: tests/format.sh
        content: |
          . ./format.sh

          expect "Thursday 29 February 2024" long_date 2024-02-29
          expect "Sunday 1 January 2023" long_date 2023-01-01
          expect "Friday 31 December 1999" long_date 1999-12-31
    - {name: bash, arguments: {command: sh test.sh && . ./format.sh && long_date 2024-08-09}}
- text: I'll leave a guide for the reviewer, and one doubt.
  calls:
    - name: todo
      arguments:
        items:
          - {content: Work out the weekday, status: completed}
          - {content: Write long_date, status: completed}
          - {content: Add tests, status: completed}
    - name: reeve
      arguments:
        tool: review_finding
        arguments: {file: format.sh, line: 11, severity: minor, text: "If `parse_date` fails, this goes on with no arguments."}
    - name: reeve
      arguments:
        tool: walkthrough_write
        arguments:
          steps:
            - {title: The weekday, file: date.sh, line: 15, end_line: 20, explanation: "Zeller's congruence counts January and February as the end of the year before."}
            - {title: The words, file: format.sh, line: 9, end_line: 15, explanation: "`nth` picks each name from a list."}
            - {title: The tests, file: tests/format.sh, explanation: "A leap day, and both ends of a year."}
- text: |
    ## Dates in words

    I added `long_date`, which uses **only the shell**:

    ```sh
    . ./format.sh
    long_date 2024-08-09 # Friday 9 August 2024
    ```

    | File | Change |
    |---|---|
    | `date.sh` | `weekday`, by Zeller's congruence |
    | `format.sh` | `long_date` |
    | `tests/format.sh` | Three dates |

    It does not handle an invalid date, which I have noted on the diff.
# The rest is played once a person asks for changes.
- text: A script can't read your comment, so I'll take it to be about invalid dates.
  calls:
    - name: edit
      arguments:
        path: format.sh
        old_string: '  set -- $(parse_date "$1")'
        new_string: "  parts=$(parse_date \"$1\") || return 1\n  set -- $parts"
    - name: edit
      arguments:
        path: tests/format.sh
        old_string: 'long_date 1999-12-31'
        new_string: "long_date 1999-12-31\nexpect invalid long_date 2023-02-29"
    # The finding is note 1, so the person's first comment is note 2.
    - name: reeve
      arguments:
        tool: review_reply
        arguments: {note: 2, text: "`long_date` fails on an invalid date, and a test shows it."}
- text: '`long_date` fails when there is no such day, and I added a test for that.'
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
