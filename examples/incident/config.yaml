# Merge this into your config. The gate is the sign-off, so the steps behind it do not ask again.
policy:
  - {tools: ops/deploy, tier: auto_notify, when: 'workflow == "incident" && step == "rollback"'}
  - {tools: [ops/open_ticket, ops/page], tier: auto}
