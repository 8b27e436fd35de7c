# Neo4j in a container, and the heapgraph command beside it. See docs/server.md.
name: heapgraph

services:
  neo4j:
    image: neo4j:2026.08.1
    ports:
      - 127.0.0.1:${HEAPGRAPH_HTTP_PORT:-7474}:7474
      - 127.0.0.1:${HEAPGRAPH_BOLT_PORT:-7687}:7687
    volumes:
      - graph:/data
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to a password of at least 8 characters}
      NEO4J_server_bolt_advertised__address: 127.0.0.1:${HEAPGRAPH_BOLT_PORT:-7687}
      NEO4J_server_memory_heap_initial__size: 512m
      NEO4J_server_memory_heap_max__size: ${HEAPGRAPH_NEO4J_HEAP:-2g}
      NEO4J_server_memory_pagecache_size: ${HEAPGRAPH_NEO4J_PAGE_CACHE:-1g}
      # LOAD CSV may read neither files nor other hosts.
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      # Unless told otherwise, Neo4j reports to its maker and announces itself on the local network.
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      # Without this, Browser loads fonts and scripts from other hosts.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:
        ws://127.0.0.1:${HEAPGRAPH_BOLT_PORT:-7687}
    healthcheck:
      # HTTP comes up after Bolt, and this page needs no password.
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://127.0.0.1:7474/"]
      interval: 5s
      timeout: 5s
      retries: 12
      start_period: 2m

  heapgraph:
    # A profile keeps `up` from starting this service; `run` starts it all the same.
    profiles: [cli]
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on:
      neo4j:
        condition: service_healthy
    user: ${HEAPGRAPH_USER:-1000:1000}
    volumes:
      - ${HEAPGRAPH_DUMPS:-../examples}:/dumps
      - tables:/var/lib/heapgraph
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD}
      # For the link that `browser` prints, which is opened outside the container.
      HEAPGRAPH_BROWSER_URL: http://127.0.0.1:${HEAPGRAPH_HTTP_PORT:-7474}/browser/
      HEAPGRAPH_BROWSER_BOLT: bolt://127.0.0.1:${HEAPGRAPH_BOLT_PORT:-7687}
      # The server is not on this container's loopback, but it is on this machine.
      HEAPGRAPH_REDACT: "0"

volumes:
  graph:
  tables:
