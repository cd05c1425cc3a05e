# yaml-language-server: $schema=../../schema/definition.schema.json
name: draft-round
description: Write or revise a draft once, and review it.
inputs:
  brief: {type: string}
  draft: {type: string, default: ""}
  notes: {type: string, default: ""}
steps:
  - id: write
    role: writer
    task: |
      Write a short text for this brief: {{ inputs.brief }}
      {{ inputs.draft == "" ? "" : "Revise this draft:\n" + inputs.draft + "\nThe reviewer said:\n" + inputs.notes }}
  - id: review
    role: strict editor
    depends_on: [write]
    task: "Does the draft meet this brief? If not, say what to change. Brief: {{ inputs.brief }}"
    output:
      type: object
      required: [accepted, notes]
      properties: {accepted: {type: boolean}, notes: {type: string}}
output:
  draft: "{{ steps.write.output }}"
  accepted: "{{ steps.review.output.accepted }}"
  notes: "{{ steps.review.output.notes }}"
