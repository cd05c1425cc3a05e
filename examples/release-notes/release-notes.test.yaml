config: config.yaml
inputs: {repo: /src/app}
tools:
  git/git_log: {read_only: true, result: "3f2a Add search\n91bc Fix login"}
  git/git_show: {read_only: true}
  files/write_file: {result: written}
model:
  history:
    - {call: git/git_log, args: {repo_path: /src/app, max_count: 20}}
    - say: Search is new, and login is fixed.

tests:
  - name: a low-risk release is published without a sign-off
    model:
      risk: [say: {level: low}]
    expect:
      steps: {signoff: skipped}
      prompts: {history: [last 20 commits], risk: [Search is new]}
      calls: [{tool: files/write_file, args: {path: /src/app/NOTES.md, content: "Search is new, and login is fixed."}}]

  - name: a rejected high-risk release is not published
    model:
      risk: [say: rather high, say: {level: high}] # the first answer is sent back for repair
    decisions: {signoff: [decision: rejected]}
    expect:
      status: failed
      error: rejected
      steps: {publish: blocked}
      calls: [{tool: files/write_file, times: 0}]

  - name: notes that were made up without reading the log fail
    model:
      history: [{say: Many improvements., repeat: 3}]
    expect: {status: failed, error: required_tool_missing}
