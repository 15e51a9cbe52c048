package op

import "reeve/internal/platform/jobs"

func upkeepOps() []Operation { return nil }

func (n *Node) upkeepJobs() []jobs.Handler { return nil }
