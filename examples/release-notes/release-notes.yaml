# yaml-language-server: $schema=../../schema/definition.schema.json
name: release-notes
description: Draft and publish release notes from a repository's history.
inputs:
  repo: {type: string, description: The repository's absolute path.}
  commits: {type: integer, minimum: 1, default: 20}
steps:
  - id: history
    task: Summarise the last {{ inputs.commits }} commits in {{ inputs.repo }} as release notes in Markdown.
    tools: [git/git_log, git/git_show]
    required_tools: [git/git_log]

  - id: risk
    depends_on: [history]
    task: How risky is this release? A migration or a breaking change makes it high.
    output: {type: object, required: [level], properties: {level: {enum: [low, high]}}}

  - id: signoff
    kind: gate
    depends_on: [risk]
    when: steps.risk.output.level == "high"
    task: Publish the notes of a high-risk release?

  - id: publish
    depends_on: [history, signoff]
    tool: files/write_file
    args: {path: "{{ inputs.repo }}/NOTES.md", content: "{{ steps.history.output }}"}

output: steps.history.output
