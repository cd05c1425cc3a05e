# yaml-language-server: $schema=../../schema/definition.schema.json
name: incident
description: Diagnose an alert and propose a rollback. If on-call rejects it, open a ticket with their reasons.
inputs:
  service: {type: string}
  alert: {type: string}
defaults: {timeout: 5m, retry: {attempts: 2}}
steps:
  - id: diagnose
    task: |
      The alert "{{ inputs.alert }}" fired for {{ inputs.service }}.
      Find the likely cause, and the last good release.
    tools: [ops/search_logs, ops/list_releases]
    required_tools: [ops/search_logs]
    output:
      type: object
      required: [cause, last_good]
      properties: {cause: {type: string}, last_good: {type: string}}

  - id: signoff
    kind: gate
    depends_on: [diagnose]
    task: "Roll {{ inputs.service }} back to {{ steps.diagnose.output.last_good }}? Cause: {{ steps.diagnose.output.cause }}"
    approvers: ["group:on-call"]
    timeout: 30m
    on_failure: continue

  - id: rollback
    depends_on: [signoff]
    when: steps.signoff.output.decision == "approved"
    tool: ops/deploy
    args: {service: "{{ inputs.service }}", release: "{{ steps.diagnose.output.last_good }}"}
    retry: {attempts: 1}

  - id: ticket
    depends_on: [diagnose, signoff]
    when: steps.signoff.output.decision == "rejected"
    task: |
      On-call rejected the rollback and said: {{ steps.signoff.output.reason }}
      Open a ticket with the diagnosis and what they want done instead.
    tools: [ops/open_ticket]
    required_tools: [ops/open_ticket]

  - id: page
    depends_on: [signoff]
    when: steps.signoff.output.decision == "expired"
    tool: ops/page
    args: {text: "Nobody answered about {{ inputs.service }}: {{ inputs.alert }}"}

output: steps.signoff.output.decision
