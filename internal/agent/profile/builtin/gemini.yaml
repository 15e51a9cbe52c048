reports: [gemini-cli]
modes: {asks: [default], alone: [autoEdit, yolo]}
