package: api
output: api.gen.go
generate:
  models: true
  client: true
  chi-server: true
  strict-server: true
output-options:
  exclude-tags: [Operations]
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
  skip-response-body-getters: true
