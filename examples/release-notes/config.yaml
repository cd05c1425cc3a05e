# Merge this into your config, with REPO set to the repository's absolute path.
mcpServers:
  git: {command: uvx, args: [mcp-server-git, --repository, "${REPO}"]}
  files: {command: npx, args: [-y, "@modelcontextprotocol/server-filesystem", "${REPO}"]}
policy:
  - {tools: [git/git_log, git/git_show], tier: auto}
  - {tools: files/write_file, tier: auto, when: 'workflow == "release-notes" && args.path.endsWith("/NOTES.md")'}
