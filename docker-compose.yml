# Tidemark on PostgreSQL, Neo4j and a Temporal server. See docs/operations.md.
#
#   deploy/compose/make-env.sh        # once: writes .env, with new secrets
#   docker compose up -d --wait       # add --profile vllm to serve a model too
name: tidemark

x-tidemark: &tidemark
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the longest tool call, so that a stop leaves no unknown outcome.
  stop_grace_period: 2m
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["./deploy/config.yaml:/etc/tidemark/config.yaml:ro"]
  environment:
    TIDEMARK_TOKEN: ${TIDEMARK_TOKEN:?run deploy/compose/make-env.sh}
    TIDEMARK_KEY: ${TIDEMARK_KEY:?run deploy/compose/make-env.sh}
    JOURNAL_URL: postgres://tidemark:${JOURNAL_PASSWORD:?run deploy/compose/make-env.sh}@postgres:5432/tidemark?sslmode=disable
    NEO4J_URL: neo4j://neo4j:7687
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?run deploy/compose/make-env.sh}
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_UI_URL: http://localhost:8233
    MODEL_URL: ${MODEL_URL:-http://vllm:8000/v1}
    MODEL_API_KEY: ${MODEL_API_KEY:-}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7420/readyz"]
    interval: 5s
    timeout: 6s
    retries: 12
  depends_on:
    postgres: {condition: service_healthy}
    neo4j: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.31.0
  restart: on-failure:5
  volumes: ["./deploy/compose/temporal-setup.sh:/temporal-setup.sh:ro"]
  entrypoint: [sh, /temporal-setup.sh]

services:
  tidemark:
    <<: *tidemark
    command: [serve]
    ports: ["127.0.0.1:7420:7420"]

  worker:
    <<: *tidemark
    command: [worker, --probes, "127.0.0.1:7420"]
    deploy: {replicas: 2}

  postgres:
    image: postgres:17.6
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/compose/make-env.sh}
      JOURNAL_PASSWORD: ${JOURNAL_PASSWORD:?run deploy/compose/make-env.sh}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run deploy/compose/make-env.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/compose/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, because the server that runs the first start's scripts has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 3s
      retries: 40

  neo4j:
    image: neo4j:5.26.12-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?run deploy/compose/make-env.sh}
      NEO4J_dbms_usage__report_enabled: "false"
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7474"]
      interval: 5s
      retries: 40

  temporal-schema:
    <<: *temporal-tools
    command: [schema]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run deploy/compose/make-env.sh}
    depends_on:
      postgres: {condition: service_healthy}

  # Temporal and its UI ask for no credential here: every user of this machine can reach them.
  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?run deploy/compose/make-env.sh}
      NUM_HISTORY_SHARDS: "16"
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    ports: ["127.0.0.1:7233:7233"]
    volumes: ["./deploy/compose/temporal-dynamic.yaml:/etc/temporal/dynamic.yaml:ro"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 40
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    <<: *temporal-tools
    command: [namespace]
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
      TEMPORAL_NOTIFY_ON_NEW_VERSION: "false"
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s
      retries: 12
    depends_on:
      temporal: {condition: service_healthy}

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:v0.11.0
    restart: unless-stopped
    command: [--model, "${MODEL:-Qwen/Qwen3-8B}", --enable-auto-tool-choice, --tool-call-parser, "${MODEL_TOOL_PARSER:-hermes}"]
    environment: {VLLM_NO_USAGE_STATS: "1"}
    shm_size: 4gb
    volumes: ["models:/root/.cache/huggingface"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8000/health"]
      interval: 10s
      start_period: 20m

volumes:
  postgres: {}
  neo4j: {}
  models: {}
