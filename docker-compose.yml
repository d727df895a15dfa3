# Two Kiln nodes on PostgreSQL, with the sandbox as their cloud. For trying Kiln: there is no log-in.
#
#   docker compose up --build --detach
#   kiln list --url http://127.0.0.1:8004      # or :8014, the other node
name: kiln

x-kiln: &kiln
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]

x-node: &node
  <<: *kiln
  # The sandbox listens on loopback only, so the nodes share its network.
  network_mode: service:sandbox
  restart: unless-stopped
  environment:
    KILN_DB: postgres://kiln@postgres/kiln?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:-kiln}
    KILN_KEY_FILE: /var/lib/kiln/kiln.key
    KILN_CLOUD: sandbox
    OS_CLIENT_CONFIG_FILE: /etc/openstack/clouds.yaml
    KILN_ALLOW_REMOTE: "true"
    KILN_PUBLIC_URL: http://127.0.0.1:8004
    KILN_CFN_PUBLIC_URL: http://127.0.0.1:8000
  volumes:
    - key:/var/lib/kiln:ro
    - ./deploy/sandbox-clouds.yaml:/etc/openstack/clouds.yaml:ro
  depends_on:
    postgres: {condition: service_healthy}
    key: {condition: service_completed_successfully}
    sandbox: {condition: service_started, restart: true}

services:
  node1:
    <<: *node
    command: [serve, --listen, "0.0.0.0:8004", --cfn-listen, "0.0.0.0:8000"]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8004/healthcheck"]
      interval: 5s

  node2:
    <<: *node
    command: [serve, --listen, "0.0.0.0:8014", --cfn-listen, "0.0.0.0:8010"]
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:8014/healthcheck"]
      interval: 5s

  sandbox:
    <<: *kiln
    command: [sandbox, --state, sandbox.state, --build-time, 2s, --endpoint, "orchestration=http://127.0.0.1:8004/v1/%(project_id)s"]
    restart: unless-stopped
    volumes: ["sandbox:/var/lib/kiln"]
    ports: # those of the nodes
      - 127.0.0.1:8004:8004
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8014:8014
      - 127.0.0.1:8010:8010

  # Makes the key with which the nodes encrypt the database, once.
  key:
    <<: *kiln
    entrypoint: [sh, -c, "test -s kiln.key || kiln new-key kiln.key"]
    network_mode: none
    volumes: ["key:/var/lib/kiln"]

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: kiln
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-kiln}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets the database up listens on its socket alone.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, kiln]
      interval: 2s
      retries: 30

volumes:
  key:
  postgres:
  sandbox:
