reports: ["@agentclientprotocol/claude-agent-acp"]
modes: {asks: [default], alone: [acceptEdits, auto, bypassPermissions]}
