config: config.yaml
inputs: {order: A-1001, message: The kettle arrived broken.}
tools:
  billing/get_order: {read_only: true, result: {total: 120}}
  billing/refund: {result: {refund: R-1}}
model:
  assess: [say: {amount: 500, why: broken and late}]
  reply: [say: Thank you for writing.]

tests:
  - name: a refund at the limit asks nobody
    model:
      assess: [say: {amount: 50, why: broken}]
    expect:
      asked: {refund: 0}
      calls: [{tool: billing/refund, args: {order: A-1001, amount: 50}}]

  - name: a cent more waits for finance
    model:
      assess: [say: {amount: 50.01, why: broken}]
    expect:
      status: waiting
      calls: [{tool: billing/refund, times: 0}]

  - name: an approved refund never exceeds the order
    decisions: {refund: [decision: approved]}
    expect:
      calls: [{tool: billing/refund, args: {amount: 120}}]

  - name: a rejected refund is not paid, and the reply knows
    decisions: {refund: [{decision: rejected, reason: third claim this month}]}
    expect:
      degraded: true
      prompts: {reply: ["status is: rejected"]}
      calls: [{tool: billing/refund, times: 0}]

  - name: a refund whose reply was lost is not paid again
    tools:
      billing/refund: {lost: true}
    decisions: {refund: [decision: approved, {decision: done, result: found in the ledger}]}
    expect:
      outputs: {refund: found in the ledger}
      calls: [{tool: billing/refund, times: 1}]
