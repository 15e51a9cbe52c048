reports: [OpenCode]
always_asks: true
