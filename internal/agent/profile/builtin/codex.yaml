reports: ["@agentclientprotocol/codex-acp"]
modes: {asks: [read-only], alone: [agent, agent-full-access]}
