package offline

import "testing"

func TestOutputSchema(t *testing.T) {
	check(t, `steps:
  - {id: rate, task: Rate it., tools: [db/read], output: {type: object, required: [stars], properties: {stars: {type: integer}}}}
  - {id: fetch, tool: db/fetch, output: {type: array}}`, `
tools: {db/read: {read_only: true, result: a row}, db/fetch: {read_only: true, result: [1, 2]}}
model: {rate: [say: {stars: 4}]}
tests:
  - name: tools are still called, and a bad answer is repaired
    model: {rate: [call: db/read, say: {stars: many}, say: {stars: 4}]}
    expect: {output: {rate: {stars: 4}, fetch: [1, 2]}, prompts: {rate: [a row, does not satisfy]}}
  - name: repair is bounded
    model: {rate: [{say: no, repeat: 3}, say: {stars: 4}]}
    expect: {error: output_invalid}
  - name: a tool's result is held to it
    tools: {db/fetch: {read_only: true, result: {not: a list}}}
    expect: {error: output_invalid, steps: {rate: completed, fetch: failed}}`)
}

func TestWhenAndOnFailure(t *testing.T) {
	check(t, `inputs: {n: {type: number}, extra: {default: {}}}
steps:
  - {id: maybe, tool: db/read, when: inputs.n > 1}
  - {id: soft, tool: db/soft, on_failure: continue, depends_on: [maybe]}
  - {id: hard, tool: db/hard, depends_on: [soft], when: 'inputs.n < 9 || inputs.extra.absent'}
  - {id: last, task: Report., depends_on: [hard, soft, maybe]}
  - {id: aside, tool: db/read}`, `
tools: {db/read: {read_only: true}, db/soft: {read_only: true}, db/hard: {read_only: true}}
model: {last: [say: done]}
inputs: {n: 1}
tests:
  - name: a skipped step is null and its dependents run
    expect: {degraded: false, steps: {maybe: skipped, last: completed}, outputs: {maybe: null}, calls: [tool: db/read]}
  - name: a tolerated failure degrades the run
    inputs: {n: 1.5}
    tools: {db/soft: {read_only: true, error: down}}
    expect: {degraded: true, steps: {maybe: completed, soft: failed}, prompts: {last: [Step soft has the status failed]}}
  - name: any other blocks its dependents alone
    tools: {db/hard: {read_only: true, error: disk full}}
    expect: {error: tool_error, message: disk full, steps: {last: blocked, aside: completed}}
  - name: a condition that cannot be evaluated fails its step
    inputs: {n: 9}
    expect: {error: expression_failed, message: "when:", calls: [{tool: db/hard, times: 0}]}
  - name: a bad input is refused before any step
    inputs: {n: many}
    expect: {status: refused, error: invalid_input}`)
}

func TestToolStep(t *testing.T) {
	check(t, `inputs: {text: {type: string, default: "{{ run.id }}"}, id: {default: 12345678901234567890}}
steps:
  - {id: send, tool: db/save, args: {id: "{{ inputs.id }}", note: "<{{ inputs.text }}>"}}`, `
policy:
  - {tools: db/save, tier: forbidden, when: args.id == 13}
  - {tools: db/save, tier: auto}
tools: {db/save: {result: saved, schema: {properties: {id: {type: integer}}}}}
tests:
  - name: values keep their type and digits, and are expanded once
    expect: {output: saved, calls: [{tool: db/save, args: {id: 12345678901234567890, note: "<{{ run.id }}>"}}]}
  - name: the tool's schema is checked first
    inputs: {id: seven}
    expect: {error: invalid_arguments, calls: [{tool: db/save, times: 0}]}
  - name: so is the policy
    inputs: {id: 13}
    expect: {error: forbidden, calls: [{tool: db/save, times: 0}]}`)
}

func TestRetry(t *testing.T) {
	check(t, `steps: [{id: send, tool: db/save, retry: {attempts: 3}}]`, `
decisions: {send: [decision: approved, decision: approved, decision: approved]}
tests:
  - name: each try of a write is approved anew
    tools: {db/save: {result: saved, cases: [{times: 2, error: busy}]}}
    expect: {output: saved, asked: {send: 3}, calls: [{tool: db/save, times: 3}]}
  - name: attempts run out
    tools: {db/save: {error: busy}}
    expect: {error: tool_error, calls: [{tool: db/save, times: 3}]}
  - name: a rejection is not tried again
    decisions: {send: [decision: rejected]}
    expect: {error: rejected, asked: {send: 1}, calls: [{tool: db/save, times: 0}]}
  - name: nor is a write whose outcome is unknown
    tools: {db/save: {lost: true}}
    decisions: {send: [decision: approved, decision: fail]}
    expect: {error: unknown_outcome, calls: [tool: db/save]}`)
}

func TestAgentBounds(t *testing.T) {
	check(t, `defaults: {max_turns: 5, timeout: 10m}
steps:
  - {id: work, task: Work., model: large, tools: [db/*], required_tools: [db/read], budget: {tokens: 100}, retry: {attempts: 2}}`, `
tools: {db/read: {read_only: true}, db/save: {}}
tests:
  - name: a missing required call is asked for, in the next try too
    model: {work: [{say: done, repeat: 3}, call: db/read, say: really done]}
    expect: {output: really done}
  - name: a failed call does not count
    tools: {db/read: {read_only: true, error: no}}
    model: {work: [call: db/read, {say: done, repeat: 4}]}
    expect: {error: required_tool_missing}
  - name: max_turns
    model: {work: [{call: db/read, repeat: 9}]}
    expect: {error: turn_limit, calls: [{tool: db/read, times: 5}]}
  - name: the turn that breaks the budget calls nothing
    model: {work: [{call: db/read, tokens: 50, repeat: 4}]}
    expect: {error: budget_exceeded, calls: [{tool: db/read, times: 2}]}
  - name: timeout adds up active time
    model: {work: [{call: db/read, takes: 4m, repeat: 4}]}
    expect: {error: timeout, calls: [{tool: db/read, times: 2}]}
  - name: a wait is not active time, and replay after it spends nothing
    model: {work: [{call: db/read, takes: 4m, tokens: 45}, {call: db/save, takes: 4m, tokens: 45}, {say: done, takes: 1m, tokens: 10}]}
    decisions: {work: [{decision: approved, after: 30d}]}
    expect: {output: done, calls: [tool: db/read, tool: db/save]}`)
}

func TestBudgetsAcrossStepsAndItems(t *testing.T) {
	check(t, `budget: {tokens: 100}
steps:
  - {id: each, task: "Do {{ item }}.", for_each: "[1, 2, 3, 4]", concurrency: 1, tools: [db/read], budget: {tokens: 80}}
  - {id: after, task: Sum up., depends_on: [each]}`, `
tools: {db/read: {read_only: true}}
model: {each: [{say: ok, tokens: 20}]}
tests:
  - name: exactly at both
    model: {after: [{say: ok, tokens: 20}]}
  - name: one past the run's
    model: {after: [{say: ok, tokens: 21}]}
    expect: {error: budget_exceeded, message: the run has used 101 tokens, steps: {each: completed}}
  - name: the items share the step's
    model: {each: [{call: db/read, tokens: 30}, say: ok]}
    expect: {error: budget_exceeded, message: the step has used 90 tokens, calls: [{tool: db/read, times: 2}]}`)
}

func TestGates(t *testing.T) {
	check(t, `steps:
  - {id: first, kind: gate, task: "Go on with {{ 1 + 1 }}?", timeout: 2h, on_failure: continue}
  - {id: second, kind: gate, timeout: 2h, depends_on: [first]}`, `
tests:
  - name: each gate has its own time
    decisions: {first: [{decision: approved, after: 119m}], second: [{decision: approved, reason: fine, after: 119m}]}
    expect: {output: {decision: approved, reason: fine, by: "token:home"}, prompts: {first: ["Go on with 2?"]}}
  - name: a late answer changes nothing
    decisions: {first: [{decision: approved, after: 121m}]}
    expect: {error: expired, outputs: {first: {decision: expired}}}`)
}

func TestForEach(t *testing.T) {
	check(t, `inputs: {list: {}}
steps:
  - {id: soft, for_each: inputs.list, task: "Item {{ index }} is {{ item }}.", output: {type: integer}, on_failure: continue}
  - {id: hard, for_each: inputs.list, tool: db/read, args: {n: "{{ item }}"}, concurrency: 1, retry: {attempts: 2}}`, `
inputs: {list: [a, b, c]}
tools: {db/read: {read_only: true, result: row}}
model: {soft: [say: 0], "soft[1]": [say: 1], "soft[2]": [say: 2]}
tests:
  - name: outputs are in order
    expect: {output: {soft: [0, 1, 2], hard: [row, row, row]}, prompts: {"soft[2]": [Item 2 is c.]}}
  - name: no items
    inputs: {list: []}
    expect: {output: {soft: [], hard: []}}
  - name: output, on_failure and retry are per item
    model: {"soft[1]": [{say: one, repeat: 3}]}
    tools: {db/read: {read_only: true, result: row, cases: [{args: {n: a}, times: 1, error: busy}, {args: {n: c}, times: 1, error: busy}]}}
    expect: {degraded: true, output: {soft: [0, null, 2], hard: [row, row, row]}}
  - name: no item starts after one has failed
    tools: {db/read: {read_only: true, cases: [{args: {n: b}, error: gone}]}}
    expect: {error: tool_error, calls: [{tool: db/read, args: {n: c}, times: 0}]}
  - name: not a list
    inputs: {list: abc}
    expect: {error: expression_failed, message: "for_each:"}`)
}

func TestBatchApproval(t *testing.T) {
	check(t, `steps:
  - {id: pay, for_each: "[5, 50, 60, 500]", tool: db/pay, args: {amount: "{{ item }}", at: "{{ run.started_at }}"}}`, `
tools: {db/pay: {result: paid}}
policy: [{tools: db/pay, tier: auto, when: args.amount < 10}]
tests:
  - name: only what needs no approval goes ahead
    expect: {status: waiting, asked: {pay: 1}, prompts: {pay: [for 3 items]}, calls: [tool: db/pay]}
  - name: one approval, with an exception
    decisions: {pay: [{decision: approved, except: [2]}]}
    expect: {output: [paid, paid, null, paid], degraded: false, asked: {pay: 1}, calls: [{tool: db/pay, times: 3}]}
  - name: a rejection
    decisions: {pay: [decision: rejected]}
    expect: {error: rejected, steps: {pay: rejected}, calls: [tool: db/pay]}
  - name: the approval does not cover a second try
    tools: {db/pay: {result: paid, cases: [{args: {amount: 50}, times: 1, lost: true}]}}
    decisions: {pay: [decision: approved], "pay[1]": [decision: again]}
    expect: {asked: {pay: 2, "pay[1]": 1}, calls: [{tool: db/pay, times: 5}, {tool: db/pay, args: {amount: 50}, times: 2}]}`)
}

func TestBatchIsSplitByApprovers(t *testing.T) {
	check(t, `steps: [{id: pay, for_each: "[5, 500, 6]", tool: db/pay, args: {amount: "{{ item }}"}}]`, `
tools: {db/pay: {result: paid}}
policy: [{tools: db/pay, tier: approval_required, when: args.amount > 100, approvers: ["group:finance"]}]
tests:
  - name: one answer covers only its own items
    decisions: {pay: [decision: approved]}
    expect: {status: waiting, asked: {pay: 2}, calls: [{tool: db/pay, times: 2}, {tool: db/pay, args: {amount: 500}, times: 0}]}
  - name: both answers
    decisions: {pay: [decision: approved, {decision: approved, after: 1h}]}
    expect: {asked: {pay: 2}, calls: [{tool: db/pay, times: 3}]}`)
}

func TestUntil(t *testing.T) {
	check(t, `steps:
  - id: page
    for_each: "['x', 'y']"
    tool: db/page
    args: {list: "{{ item }}", n: "{{ iteration }}", after: "{{ previous.?next.orValue(0) }}"}
    until: output.next == null
    max_iterations: 3`, `
tests:
  - name: each item loops on its own
    tools: {db/page: {read_only: true, result: {next: null}, cases: [{args: {list: x, after: 0}, result: {next: 10}}, {args: {after: 10}, result: {next: 20}}]}}
    expect: {calls: [{tool: db/page, times: 4}, {tool: db/page, args: {list: x, n: 3, after: 20}}]}
  - name: the limit fails the step
    tools: {db/page: {read_only: true, result: {next: 1}}}
    expect: {error: iteration_limit, calls: [{tool: db/page, args: {list: x}, times: 3}]}
  - name: each iteration of a write is approved
    tools: {db/page: {result: {next: null}, cases: [{args: {n: 1}, result: {next: 1}}]}}
    decisions: {page: [decision: approved]}
    expect: {asked: {page: 4, "page[1]#2": 1}, calls: [{tool: db/page, times: 4}]}`)
}

const deploy = `name: deploy
inputs: {host: {type: string}, port: {type: integer, default: 80}}
steps:
  - {id: plan, task: "Plan for {{ inputs.host }}."}
  - {id: copy, tool: ops/copy, args: {host: "{{ inputs.host }}", port: "{{ inputs.port }}"}, depends_on: [plan]}
  - {id: probe, tool: ops/probe, depends_on: [copy]}
  - {id: signoff, kind: gate, timeout: 1h, depends_on: [probe]}
output: {host: "{{ inputs.host }}", verdict: "{{ steps.signoff.output.decision }}"}`

func TestSubWorkflow(t *testing.T) {
	check(t, `inputs: {hosts: {default: [a, b]}}
steps:
  - {id: all, for_each: inputs.hosts, workflow: deploy, inputs: {host: "{{ item }}"}, retry: {attempts: 2}, budget: {tokens: 100}}`, `
policy: [{tools: ops/copy, tier: auto, when: 'workflow == "deploy" && step == "copy"'}]
tools: {ops/copy: {}, ops/probe: {read_only: true}}
model: {all/plan: [{say: a plan, tokens: 50}]}
decisions: {all/signoff: [decision: approved]}
tests:
  - name: inputs, defaults, gates and output
    expect: {output: [{host: a, verdict: approved}, {host: b, verdict: approved}], calls: [{tool: ops/copy, args: {host: b, port: 80}}]}
  - name: an inner gate expires
    decisions: {"all[1]/signoff": []}
    expect: {error: expired, asked: {all/signoff: 2}}
  - name: a retry repeats only the inner step that failed
    tools: {ops/probe: {read_only: true, cases: [{times: 1, error: refused}]}}
    expect: {calls: [{tool: ops/copy, times: 2}, {tool: ops/probe, times: 3}]}
  - name: and runs out
    inputs: {hosts: [a]}
    tools: {ops/probe: {read_only: true, error: refused}}
    expect: {error: tool_error, calls: [tool: ops/copy, {tool: ops/probe, times: 2}]}
  - name: its inputs are checked
    inputs: {hosts: [7]}
    expect: {error: invalid_input}`, deploy)
}

func TestAFailedTryOfASubWorkflowIsCountedOnce(t *testing.T) {
	check(t, `steps:
  - {id: outer, workflow: inner, retry: {attempts: 2}, budget: {tokens: 100}}`, `
tools: {ops/probe: {read_only: true, cases: [{times: 1, error: refused}]}}
model: {outer/before: [{say: ok, tokens: 60}], outer/after: [{say: ok, tokens: 40}]}
decisions: {outer/pause: [decision: approved]}
tests: [name: across a pause]`, `name: inner
steps:
  - {id: before, task: Begin.}
  - {id: probe, tool: ops/probe, depends_on: [before]}
  - {id: pause, kind: gate, depends_on: [probe]}
  - {id: after, task: End., depends_on: [pause]}`)
}

func TestOrder(t *testing.T) {
	check(t, `barrier: true
on_unresolved: final_wave
steps:
  - {id: hold, kind: gate}
  - {id: quick, tool: db/read}
  - {id: next, tool: db/read, depends_on: [quick]}
  - {id: astray, tool: db/read, depends_on: [nowhere]}`, `
tools: {db/read: {read_only: true}}
tests:
  - name: a barrier holds the next wave
    expect: {status: waiting, steps: {quick: completed, next: pending, astray: pending}}
  - name: the final wave degrades the run
    decisions: {hold: [decision: approved]}
    expect: {degraded: true, calls: [{tool: db/read, times: 3}]}`)
}

func TestTemplatesAndLiteralTasks(t *testing.T) {
	check(t, `steps: [{id: work, agent: editor, literal: true, task: "Keep {{ this }}."}]`, `
task: The whole job.
tools: {db/read: {read_only: true}, db/other: {read_only: true}}
model: {work: [calls: [call: db/read, call: db/other], say: done]}
tests:
  - name: a template brings its role and only its tools
    expect:
      prompts: {work: ["Keep {{ this }}.", The whole job., careful editor]}
      calls: [tool: db/read, {tool: db/other, times: 0}]`, "kind: agent\nname: editor\nrole: careful editor\nmodel: small\ntools: [db/read]")
}
