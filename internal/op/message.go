package op

func messageOps() []Operation { return nil }
