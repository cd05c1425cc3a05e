# Build from the repository's root: docker build -f deploy/Dockerfile -t tidemark .
FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /tidemark ./cmd/tidemark

# Stdio MCP servers run inside this image. To add one, build another image from it.
FROM alpine:3.22.1
COPY --from=build /tidemark /usr/local/bin/tidemark
# The config is /etc/tidemark/config.yaml. With outside stores, the data folder holds nothing of value.
ENV XDG_CONFIG_HOME=/etc XDG_DATA_HOME=/tmp HOME=/tmp
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["tidemark"]
CMD ["serve"]
