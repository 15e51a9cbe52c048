description: Each Monday night, a pull request that updates the dependencies.
on: {cron: 0 3 * * mon}
do:
  task:
    title: Update the dependencies ({{date}})
    description: Take no new major version.
    pull_request: true
