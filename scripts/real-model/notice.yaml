name: notice
description: Answer a question from a file, through an MCP tool.
steps:
  - id: read
    task: What does the file at the path "notice.txt" say? Use the files__read_text_file tool.
    tools: [files/read_text_file]
    required_tools: [files/read_text_file]
    max_turns: 5
