package op

func settingOps() []Operation { return nil }
