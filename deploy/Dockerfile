# From the repository's top: docker build -f deploy/Dockerfile -t reeve .
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY main.go ./
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /reeve .

FROM debian:trixie-slim
# Debian drops a package's version once it has a fix, so pinning them would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 reeve \
    && useradd --no-log-init --uid 10001 --gid 10001 --home-dir /var/lib/reeve reeve \
    && install -d -o reeve -g reeve -m 0700 /var/lib/reeve /srv/repos
COPY --from=build /reeve /usr/local/bin/reeve
ENV HOME=/var/lib/reeve REEVE_HOME=/var/lib/reeve/home REEVE_KEYCHAIN=off REEVE_LOCAL_SERVERS=none
USER 10001:10001
WORKDIR /var/lib/reeve
VOLUME /var/lib/reeve
EXPOSE 7878
# Tini reaps what commands leave behind, and passes SIGTERM to Reeve alone, so that turns can finish.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/reeve"]
CMD ["serve", "--listen", "0.0.0.0:7878"]
