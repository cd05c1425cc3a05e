# yaml-language-server: $schema=../../schema/definition.schema.json
name: draft-review
description: A writer and a reviewer take turns until the reviewer accepts the draft.
inputs:
  brief: {type: string}
steps:
  # until repeats one step. To repeat two agents, that step runs a sub-workflow.
  - id: round
    workflow: draft-round
    inputs:
      brief: "{{ inputs.brief }}"
      draft: '{{ previous.?draft.orValue("") }}'
      notes: '{{ previous.?notes.orValue("") }}'
    until: output.accepted
    max_iterations: 4
    budget: {tokens: 100000}
output: steps.round.output.draft
