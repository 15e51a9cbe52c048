# Every team's default model, and ceilings that none can raise.
model: anthropic/claude-sonnet-5-5
budgets: {day: 200}
permissions:
  deny: ["Read(.env)"]
board: {parallel: 8}
