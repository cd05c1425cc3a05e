config: config.yaml
inputs: {service: checkout, alert: 5xx above 2%}
tools:
  ops/search_logs: {read_only: true, result: "panic: nil cart, since v42"}
  ops/list_releases: {read_only: true, result: {releases: [v41, v42]}}
  ops/deploy: {result: deployed}
  ops/open_ticket: {result: {id: OPS-7}}
  ops/page: {result: paged}
model:
  diagnose:
    - {call: ops/search_logs, args: {service: checkout}}
    - say: {cause: v42 dereferences a nil cart, last_good: v41}
  ticket:
    - {call: ops/open_ticket, args: {title: Fix the nil cart in v42}}
    - say: Opened OPS-7.

tests:
  - name: an approval rolls back
    decisions: {signoff: [decision: approved]}
    expect:
      steps: {rollback: completed, ticket: skipped, page: skipped}
      calls: [{tool: ops/deploy, args: {service: checkout, release: v41}}]

  - name: a rejection opens a ticket with the reviewer's words
    decisions: {signoff: [{decision: rejected, reason: v41 cannot read the new schema}]}
    expect:
      output: rejected
      steps: {signoff: rejected, rollback: skipped, ticket: completed}
      prompts: {ticket: [v41 cannot read the new schema, nil cart]}
      calls: [{tool: ops/deploy, times: 0}, {tool: ops/open_ticket}]

  - name: half an hour of silence pages someone
    decisions: {signoff: [{decision: approved, after: 31m}]}
    expect:
      output: expired
      calls: [{tool: ops/deploy, times: 0}, {tool: ops/page}]
