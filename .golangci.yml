version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      # It files the problem, and returns it only so that details can be added.
      exclude-functions: ["(*github.com/kiln-project/kiln/engine/internal/resource.coercion).report"]
    misspell:
      ignore-rules: [cancelled]
    staticcheck:
      # ST1005: errors here are sentences that users read, and some are matched by clients.
      checks: [all, -ST1005]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Each reply there goes straight to decode or discard, which close it.
      - {path: internal/client/, linters: [bodyclose]}
formatters:
  enable: [gofmt]
