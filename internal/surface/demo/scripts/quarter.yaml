- text: A quarter follows from the month alone, so this needs no other function.
  calls:
    - name: write
      arguments:
        path: quarter.sh
        content: |
          # quarter_of MONTH prints 1 to 4.
          quarter_of() {
            echo $((($1 + 2) / 3))
          }
    - name: write
      arguments:
        path: tests/quarter.sh
        content: |
          . ./quarter.sh

          expect 1 quarter_of 3
          expect 2 quarter_of 4
          expect 4 quarter_of 12
- text: I added `quarter_of` in `quarter.sh`, with tests on both sides of a boundary.
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
