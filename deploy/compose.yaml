# PostgreSQL, one server, and as many workers as you scale to. See docs/deploy.md.
name: reeve

x-node: &node
  image: reeve
  pull_policy: never
  restart: unless-stopped
  # Longer than server.drain_timeout.
  stop_grace_period: 60s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    REEVE_DATABASE_URL: postgres://reeve:${POSTGRES_PASSWORD:?put it in deploy/.env}@postgres:5432/reeve?sslmode=disable
    REEVE_TOKEN: ${REEVE_TOKEN:?put it in deploy/.env}
    REEVE_VAULT_KEY: ${REEVE_VAULT_KEY:?put it in deploy/.env}
  # The image gives each container a volume of its own for the home.
  volumes: ["repos:/srv/repos"]
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: reeve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, reeve]
      interval: 2s
      retries: 30

  server:
    <<: *node
    command: [serve, --listen, "0.0.0.0:7878", --no-turns, --public-url, "${REEVE_PUBLIC_URL:-http://localhost:7878}"]
    ports: ["127.0.0.1:7878:7878"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7878/readyz"]
      interval: 10s

  worker:
    <<: *node
    command: [worker, --capacity, "${REEVE_CAPACITY:-4}"]
    scale: 2

volumes:
  database:
  repos:
