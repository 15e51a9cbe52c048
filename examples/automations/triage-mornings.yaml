description: Every weekday at 9, triage the new issues.
on: {forge: issue, look: 0 9 * * mon-fri, tz: Europe/Berlin}
do:
  task: {workflow: triage-issue}
