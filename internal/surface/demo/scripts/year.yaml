- calls:
    - name: write
      arguments:
        path: year.sh
        content: |
          . ./date.sh

          # day_of_year YEAR MONTH DAY counts from 1 January.
          day_of_year() {
            total=$3 month=1
            while [ "$month" -lt "$2" ]; do
              length=$(days_in_month "$1" "$month") || return 1
              total=$((total + length)) month=$((month + 1))
            done
            echo "$total"
          }
    - name: write
      arguments:
        path: tests/year.sh
        content: |
          . ./year.sh

          expect 61 day_of_year 2024 3 1
          expect 365 day_of_year 2023 12 31
- text: I added day_of_year in year.sh, with tests.
# The rest is played if the new name lands first.
- text: The function that I call has been renamed meanwhile.
  calls:
    - {name: read, arguments: {path: year.sh}}
- calls:
    - {name: edit, arguments: {path: year.sh, old_string: days_in_month, new_string: month_length}}
- text: I added day_of_year in year.sh, with tests. It calls month_length.
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
