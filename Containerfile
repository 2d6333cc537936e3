# frisk with its engines, but no signatures: mount those, or run frisk update.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /frisk ./cmd/frisk

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends libclamav12 libyara9 libarchive13 python3 ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 10001 frisk
COPY --from=build /frisk /usr/local/bin/frisk
USER 10001
WORKDIR /scan
ENTRYPOINT ["frisk"]
CMD ["scan", "."]
