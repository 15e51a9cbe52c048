package op

import "reeve/internal/platform/store"

func usageOps() []Operation { return nil }

func usageFolds() []store.Fold { return nil }
