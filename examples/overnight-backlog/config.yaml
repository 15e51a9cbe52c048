verify: [make test]
# Put back before the checks run, whatever an agent has done to it.
protect: [Makefile]
permissions:
  deny: ["Read(.env)"]
