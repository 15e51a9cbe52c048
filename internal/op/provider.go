package op

func providerOps() []Operation { return nil }
