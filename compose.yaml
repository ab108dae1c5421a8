# A server on one host. docs/deployment.md says how to start it.
name: reproof

x-part: &part
  image: &image ${REPROOF_IMAGE:-reproof:local}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  tmpfs: [/tmp]

x-storage: &storage
  REPROOF_REDIS_URL: redis://:${REPROOF_REDIS_PASSWORD}@redis:6379
  REPROOF_STORE_URL: /evidence
  REPROOF_SECRET_KEY:
  OTEL_EXPORTER_OTLP_ENDPOINT:

services:
  redis:
    <<: *part
    build: .
    command: node redis --host 0.0.0.0
    environment:
      REPROOF_REDIS_PASSWORD: ${REPROOF_REDIS_PASSWORD:?set it in .env, to the output of `openssl rand -hex 32`}
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$REPROOF_REDIS_PASSWORD redis-cli ping | grep -q PONG"]
      interval: 3s
      start_period: 5m
    networks: [ledger]
    volumes: [ledger:/data]

  api:
    <<: *part
    pull_policy: never
    command: serve --only api --host 0.0.0.0
    environment:
      <<: *storage
      REPROOF_ADMIN_TOKEN: ${REPROOF_ADMIN_TOKEN:?set it in .env, to the output of `openssl rand -hex 32`}
    depends_on: &after-redis
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
      interval: 5s
      start_period: 2m
    # It speaks plain HTTP, so only a proxy with TLS should take it beyond loopback.
    ports: ["127.0.0.1:${REPROOF_PORT:-8000}:8000"]
    networks: [default, ledger]
    volumes: [api:/data, evidence:/evidence]

  # It has a private Ray, and starts a container for all submitted code. The engine's socket makes it root on the host.
  dispatcher:
    <<: *part
    pull_policy: never
    command: serve --only dispatcher
    environment:
      <<: *storage
      REPROOF_HOLDER: docker
      REPROOF_BASE_IMAGE: *image
      REPROOF_IMAGES:
      REPROOF_BUILD_HOSTS:
      UV_DEFAULT_INDEX:
    depends_on: *after-redis
    group_add: ["${DOCKER_GID:?set it in .env, to the output of `stat -c %g /var/run/docker.sock`}"]
    shm_size: 2gb
    stop_grace_period: 30s
    networks: [default, ledger]
    tmpfs: []
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - dispatcher:/data
      - evidence:/evidence
      - scratch:/tmp

networks:
  ledger: {internal: true}

volumes:
  ledger:
  evidence:
  api:
  dispatcher:
  # It has a name, or each `down` would leave one behind.
  scratch:
