package op

import "reeve/internal/platform/store"

func attentionOps() []Operation { return nil }

func attentionFolds() []store.Fold { return nil }
