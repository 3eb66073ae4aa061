# A server, a slow link and an agent, on one machine. See docs/deploying.md.
#
#   export FRAMESIFT_FOOTAGE=~/videos FRAMESIFT_TOKEN=$(openssl rand -hex 16)
#   docker compose up -d
#   docker compose exec agent framesift search site --for "a car" --budget 2MB

x-build: &build
  context: .
  args:
    BUILD_BASE: ${FRAMESIFT_BUILD_BASE:-rust:1-bookworm}
    RUNTIME_BASE: ${FRAMESIFT_RUNTIME_BASE:-debian:bookworm-slim}
    PREBUILT: ${FRAMESIFT_PREBUILT:-}

x-service: &service
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *service
    build: {<<: *build, target: server}
    # What it prints holds the certificate's fingerprint and no token. That is all that the agent gets of its files.
    entrypoint: [sh, -c, 'exec framesift-server "$$@" >/address/server', sh]
    command: [/footage, --listen, "0.0.0.0:7878", --public-address, "link:7879", --no-first-token]
    environment:
      FRAMESIFT_TOKEN: ${FRAMESIFT_TOKEN:?set it to a secret of letters and digits}
    volumes:
      - ${FRAMESIFT_FOOTAGE:?set it to a folder of videos}:/footage:ro
      - state:/var/lib/framesift-server
      - address:/address
    networks: [far]
    # It gives requests under way 10 s.
    stop_grace_period: 15s
    healthcheck:
      test: test -s /address/server && curl -fsSk https://127.0.0.1:7878/readyz
      interval: 5s
      # It is ready once it has read all the footage.
      start_period: 10m

  link:
    <<: *service
    build: {<<: *build, target: link}
    command: ["server:7878", --listen, "0.0.0.0:7879", --preset, "${FRAMESIFT_LINK:-lte}"]
    networks: [far, near]
    depends_on:
      server: {condition: service_healthy}
    healthcheck:
      # Whether port 7879 (1EC7) is listened on. A request would count among the bytes that it carried.
      test: grep -q ':1EC7 00000000:0000 0A' /proc/net/tcp
      interval: 5s

  agent:
    <<: *service
    build: {<<: *build, target: agent}
    # Saves the server under the name "site", and waits for `docker compose exec`.
    entrypoint: [sh, -c, "framesift site add site </address/server && exec sleep infinity"]
    environment:
      FRAMESIFT_TOKEN: ${FRAMESIFT_TOKEN}
      HF_ENDPOINT: ${HF_ENDPOINT:-https://huggingface.co}
    volumes:
      - store:/store
      - models:/models
      - address:/address:ro
    networks: [near]
    depends_on:
      link: {condition: service_healthy}
    healthcheck:
      # It asks nothing of the server, since an idle agent must cost nothing.
      test: framesift site list | grep -qw site
      interval: 30s

networks:
  # The link is the only way to the server.
  far: {internal: true}
  near: {}

volumes:
  state: {}
  address: {}
  store: {}
  models: {}
