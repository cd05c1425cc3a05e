version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Typos that tests make on purpose, to see the suggestion.
      - {linters: [misspell], path: _test\.go, text: "`(aproval|modle|defualt)`"}
formatters:
  enable:
    - gofmt
