- calls:
    - {name: read, arguments: {path: date.sh}}
- calls:
    - {name: edit, arguments: {path: date.sh, old_string: days_in_month, new_string: month_length, replace_all: true}}
- text: I renamed the function, and its only caller.
# The rest is played if year.sh lands first.
- text: A new caller has landed meanwhile.
  calls:
    - {name: read, arguments: {path: year.sh}}
- calls:
    - {name: edit, arguments: {path: year.sh, old_string: days_in_month, new_string: month_length}}
- text: I renamed the function, also in year.sh, which is new.
- {text: "I am a scripted model, and my script for this task has ended.", repeat: true}
