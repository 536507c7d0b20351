# For those who build with Docker; `make image` needs none. From the root of the repository:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t cked .
FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -o /out/ \
    -ldflags "-s -w -X $(go list -m)/internal/version.version=$VERSION" ./cmd/cked ./cmd/ckecli

# There is no shell. docs/helm.md shows how to build an image for hooks that need one.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/bin/
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["cked"]
