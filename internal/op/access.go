package op

func accessOps() []Operation { return nil }
