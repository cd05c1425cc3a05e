name: signoff
description: Ask a person to sign off a release. It needs no model and no tools.
inputs:
  version: {type: string}
output: '"Version " + inputs.version + " was " + steps.signoff.output.decision + ": " + steps.signoff.output.reason'
steps:
  - id: signoff
    kind: gate
    task: Release version {{ inputs.version }}?
