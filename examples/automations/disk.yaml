description: Says so when the disk is nearly full, and is silent otherwise.
on: {every: 1h}
do:
  script: df -P . | awk 'NR == 2 && $5 + 0 > 90 { print "The disk is " $5 " full." }'
