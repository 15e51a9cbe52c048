reports: [qwen-code]
modes: {asks: [default], alone: [auto-edit, yolo]}
