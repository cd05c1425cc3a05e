# Merge this into your config. The limit lives here, where no definition or model can raise it.
policy:
  - {tools: billing/refund, tier: auto, when: 'workflow == "refunds" && args.amount <= 50'}
  - {tools: billing/refund, tier: approval_required, approvers: ["group:finance"]}
