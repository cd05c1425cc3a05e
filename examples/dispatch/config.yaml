# Merge this into your config, with PROJECT set to the absolute path of a copy of project/.
mcpServers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", "${PROJECT}"]
    path_root: "${PROJECT}"
    path_args:
      write_file: [path]
      edit_file: [path]
      create_directory: [path]
      move_file: [source, destination]
policy:
  # A dispatch's scopes still hold for calls that the policy lets through.
  - {tools: files/*, tier: auto, when: 'workflow == "dispatch.release"'}
