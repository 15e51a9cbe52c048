description: Each night, a pull request that updates the dependencies.
on: {cron: 0 3 * * *}
do:
  task:
    title: Update the dependencies ({{date}})
    description: >-
      Use the project's package manager, and take no new major version. Mend what an update breaks.
      If all are up to date, change nothing.
    verify: [make test]
    # A night with nothing to update is no failure.
    allow_empty: true
    pull_request: true
max_cost: 3
