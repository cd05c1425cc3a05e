# The config of every Tidemark process in docker-compose.yml and in deploy/kubernetes.
# Add mcpServers, policy, acl and oidc here: see docs/config.md.
models:
  default:
    base_url: ${MODEL_URL}
    api_key: ${MODEL_API_KEY:-}

# Plain HTTP inside the container. Publish it on loopback only, or through a proxy with TLS.
listen: ${LISTEN:-0.0.0.0:7420}
behind_proxy: true
public_url: ${PUBLIC_URL:-http://localhost:7420}

token: ${TIDEMARK_TOKEN}
keys: ["${TIDEMARK_KEY}"]

temporal:
  address: ${TEMPORAL_ADDRESS}
  namespace: ${TEMPORAL_NAMESPACE:-default}
  ui: ${TEMPORAL_UI_URL:-}
journal:
  url: ${JOURNAL_URL}
graph:
  url: ${NEO4J_URL}
  username: neo4j
  password: ${NEO4J_PASSWORD}
