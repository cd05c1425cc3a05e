tools:
  tracker/list_issues:
    read_only: true
    result:
      issues: '{{ lists.range(300).map(i, {"number": i + 1, "title": "Report " + string(i + 1)}) }}'
  tracker/add_label: {result: labelled}

tests:
  - name: 300 issues are labelled after one sign-off that leaves two out
    inputs: {project: shop}
    model:
      classify: [say: {label: question}]
      classify[0]: [say: {label: bug}]
      classify[7]: [{say: no idea, repeat: 3}]
    decisions:
      label: [{decision: approved, except: [3, 17]}]
    expect:
      status: completed
      degraded: true
      output: {issues: 300, bugs: 1, unclassified: 1}
      asked: {label: 1}
      calls:
        - {tool: tracker/add_label, times: 297}
        - {tool: tracker/add_label, args: {number: 1, label: bug}}
        - {tool: tracker/add_label, args: {number: 4}, times: 0}
        - {tool: tracker/add_label, args: {number: 8}, times: 0}

  - name: nothing is written before the sign-off
    inputs: {project: shop}
    tools:
      tracker/list_issues: {read_only: true, result: {issues: [{number: 1, title: Crash on start, body: It panics.}]}}
    model:
      classify: [say: {label: bug}]
    expect:
      status: waiting
      prompts: {classify: [Crash on start, It panics.]}
      calls: [{tool: tracker/add_label, times: 0}]
