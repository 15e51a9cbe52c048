package op

func agentOps() []Operation { return nil }
