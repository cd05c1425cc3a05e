name: release-notes
description: Draft release notes from a project's change files, and publish them after a sign-off.
inputs:
  version: {type: string, default: 2.0.0}
output: steps.notes.output
steps:
  # These two depend on nothing, so they run side by side.
  - id: changes
    task: >-
      List the folder "changes" and read every file in it. Answer with one line
      for each change, in the form "- KIND: what changed".
    tools: [files/list_directory, files/read_text_file]
    required_tools: [files/read_text_file]

  - id: tests
    task: Read the file "tests.log". Say how many tests passed, and name each one that failed.
    tools: [files/read_text_file]
    required_tools: [files/read_text_file]

  # A step is shown the outputs of the steps that it depends on.
  - id: risk
    task: Rate the risk of this release. It is high if a change is breaking or a test failed.
    depends_on: [changes, tests]
    output:
      type: object
      required: [level, reason]
      properties:
        level: {enum: [low, high]}
        reason: {type: string}

  - id: notes
    task: Write short release notes in Markdown for version {{ inputs.version }}, grouped by kind of change.
    depends_on: [changes]

  # A gate waits for a person, for as long as it takes, and holds no worker.
  - id: signoff
    kind: gate
    task: "Publish a high-risk release? {{ steps.risk.output.reason }}"
    depends_on: [risk]
    when: steps.risk.output.level == "high"

  # write_file is not read-only, so the default policy asks before this exact call.
  - id: publish
    tool: files/write_file
    args: {path: NOTES.md, content: "{{ steps.notes.output }}"}
    depends_on: [notes, signoff]
