package op

import "reeve/internal/platform/store"

func searchOps() []Operation { return nil }

func searchFolds() []store.Fold { return nil }
