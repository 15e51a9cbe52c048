package op

import (
	"slices"

	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/glance"
	"reeve/internal/work/study"
	"reeve/internal/work/tie"
)

// All lists every operation. One that is listed here is on every surface.
func All() []Operation {
	return slices.Concat(
		runOps(), workspaceOps(), agentOps(), providerOps(), executorOps(), sessionOps(), editOps(), searchOps(), messageOps(), gaugeOps(), outlookOps(), contextOps(), eventOps(), blobOps(),
		rewindOps(), diffOps(), fileOps(), execOps(), reviewOps(), reviewerOps(),
		taskOps(), backlogOps(), workflowOps(), taskSteeringOps(), goalOps(), contestOps(), talkOps(), documentOps(), valueOps(),
		askOps(), attentionOps(), policyOps(), settingOps(), secretOps(), usageOps(), discoveryOps(), accessOps(), peopleOps(), upkeepOps(),
		clusterOps(), evalOps(), optimizeOps(), automationOps(), serviceOps(), channelOps(), outboxOps(),
		callbackOps(), skillOps(), hookOps(), packOps(), mcpOps(), memoryOps(),
	)
}

// Folds lists what keeps the operations' rows in step with the ledger. A node's
// store is opened with them.
func Folds() []store.Fold {
	return slices.Concat([]store.Fold{dueFold, taskHookFold, reflectionFold, study.Fold, glance.Fold}, searchFolds(), upkeepFolds(), usageFolds(), []store.Fold{tie.Fold, automation.Fold}, attentionFolds())
}
