services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ferry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ferry]
      interval: 2s
      retries: 30
    restart: unless-stopped

  ferry:
    build: .
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      FERRY_DATABASE_URL: postgres://ferry:${POSTGRES_PASSWORD}@postgres/ferry
      FERRY_API_KEY: ${FERRY_API_KEY:?make one with openssl rand -hex 24}
      FERRY_SECRET_KEY: ${FERRY_SECRET_KEY:?make one with openssl rand -base64 32}
      FERRY_PUBLIC_URL: ${FERRY_PUBLIC_URL:-http://127.0.0.1:8080}
    ports:
      - 127.0.0.1:8080:8080
    # Long enough to finish the requests in flight.
    stop_grace_period: 80s
    restart: unless-stopped

volumes:
  postgres:
