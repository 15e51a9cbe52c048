package op

func upkeepOps() []Operation { return nil }
