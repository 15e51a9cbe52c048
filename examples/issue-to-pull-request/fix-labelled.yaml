description: An issue that is labelled "reeve" becomes a verified pull request.
on: {forge: issue, label: reeve}
do:
  task:
    workflow: fix-issue
    verify: [make test]
max_cost: 5
