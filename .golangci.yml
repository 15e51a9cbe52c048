version: "2"

run:
  build-tags: [e2e]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, revive, unparam]

  exclusions:
    rules:
      # The event's own comment says it all.
      - linters: [revive]
        text: "^exported: "
        source: '^func \(\w+\) EventType\(\) string +\{ return "[^"]+" \}$'

  settings:
    misspell:
      # GitLab's API has it.
      ignore-rules: [noteable]
    depguard:
      # The floors: platform < guard < agent < work < op < surface < app.
      # Each imports only itself and those below it.
      rules:
        platform:
          files: ["**/internal/platform/**"]
          deny:
            - {pkg: reeve/internal/guard, desc: guard is a floor above platform}
            - {pkg: reeve/internal/agent, desc: agent is a floor above platform}
            - {pkg: reeve/internal/work, desc: work is a floor above platform}
            - {pkg: reeve/internal/op, desc: op is a floor above platform}
            - {pkg: reeve/internal/surface, desc: surface is a floor above platform}
            - {pkg: reeve/internal/app, desc: app is a floor above platform}
        guard:
          files: ["**/internal/guard/**"]
          deny:
            - {pkg: reeve/internal/agent, desc: agent is a floor above guard}
            - {pkg: reeve/internal/work, desc: work is a floor above guard}
            - {pkg: reeve/internal/op, desc: op is a floor above guard}
            - {pkg: reeve/internal/surface, desc: surface is a floor above guard}
            - {pkg: reeve/internal/app, desc: app is a floor above guard}
        agent:
          files: ["**/internal/agent/**"]
          deny:
            - {pkg: reeve/internal/work, desc: work is a floor above agent}
            - {pkg: reeve/internal/op, desc: op is a floor above agent}
            - {pkg: reeve/internal/surface, desc: surface is a floor above agent}
            - {pkg: reeve/internal/app, desc: app is a floor above agent}
        work:
          files: ["**/internal/work/**"]
          deny:
            - {pkg: reeve/internal/op, desc: op is a floor above work}
            - {pkg: reeve/internal/surface, desc: surface is a floor above work}
            - {pkg: reeve/internal/app, desc: app is a floor above work}
        op:
          files: ["**/internal/op/**"]
          deny:
            - {pkg: reeve/internal/surface, desc: surface is a floor above op}
            - {pkg: reeve/internal/app, desc: app is a floor above op}
        surface:
          files: ["**/internal/surface/**"]
          deny:
            - {pkg: reeve/internal/app, desc: app is a floor above surface}
        fakes:
          files: ["!$test", "!${config-path}/bench/**", "!${config-path}/docs/pictures/**"]
          deny:
            - {pkg: reeve/internal/surface/tui/termtest, desc: only tests and bench may use the terminal emulator}
            - {pkg: reeve/internal/platform/model/modeltest, desc: only tests and bench may use the fake model server}
            - {pkg: reeve/internal/work/forge/forgetest, desc: only tests and bench may use the fake forges}
            - {pkg: reeve/internal/work/messenger/messengertest, desc: only tests and bench may use the fake chat services}
