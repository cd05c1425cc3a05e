# yaml-language-server: $schema=../../schema/definition.schema.json
name: triage
description: Classify every open issue, then label them all after one sign-off.
inputs:
  project: {type: string}
budget: {tokens: 2000000}
steps:
  - id: list
    tool: tracker/list_issues
    args: {project: "{{ inputs.project }}", state: open}
    output:
      type: object
      required: [issues]
      properties:
        issues:
          type: array
          items:
            type: object
            required: [number, title]
            properties: {number: {type: integer}, title: {type: string}, body: {type: string}}

  # An issue that the model cannot classify gives null, and the others go on.
  - id: classify
    depends_on: [list]
    for_each: steps.list.output.issues
    concurrency: 16
    on_failure: continue
    task: |
      Classify this issue as a bug, a feature or a question.

      Title: {{ item.title }}
      {{ item.?body.orValue("") }}
    output:
      type: object
      required: [label]
      properties:
        label: {enum: [bug, feature, question]}

  # A write needs approval by default. With for_each, one request lists every call.
  - id: label
    depends_on: [classify]
    for_each: |
      steps.classify.output.transformList(i, verdict, verdict != null,
        {"number": steps.list.output.issues[i].number, "label": verdict.label})
    tool: tracker/add_label
    args: {project: "{{ inputs.project }}", number: "{{ item.number }}", label: "{{ item.label }}"}

output:
  issues: "{{ size(steps.list.output.issues) }}"
  bugs: "{{ size(steps.classify.output.filter(v, v != null && v.label == 'bug')) }}"
  unclassified: "{{ size(steps.classify.output.filter(v, v == null)) }}"
