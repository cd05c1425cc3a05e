# yaml-language-server: $schema=../../schema/definition.schema.json
name: refunds
description: Decide on a refund request, pay it, and draft the reply. Only large refunds need approval.
inputs:
  order: {type: string}
  message: {type: string}
steps:
  - id: order
    tool: billing/get_order
    args: {id: "{{ inputs.order }}"}
    output: {type: object, required: [total], properties: {total: {type: number}}}

  # The agent reads what the customer wrote, so it gets no tool that moves money.
  - id: assess
    depends_on: [order]
    task: "What refund, if any, is fair for this request? {{ inputs.message }}"
    output:
      type: object
      required: [amount, why]
      properties: {amount: {type: number, minimum: 0}, why: {type: string}}

  - id: refund
    depends_on: [assess]
    when: steps.assess.output.amount > 0
    tool: billing/refund
    args:
      order: "{{ inputs.order }}"
      amount: "{{ math.least(steps.assess.output.amount, steps.order.output.total) }}"
    on_failure: continue

  - id: reply
    depends_on: [assess, refund]
    task: "Draft a short reply to the customer. The refund step's status is: {{ steps.refund.status }}."
