description: Counts the errors in a log, and drafts an issue for each new one.
on: {log: log/production.log}
do:
  triage: {labels: [bug]}
