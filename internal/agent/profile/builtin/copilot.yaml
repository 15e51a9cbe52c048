reports: [Copilot]
modes: {option: allow_all, value: "off"}
