FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /weir ./cmd/weir

# The binary carries its zone rules and migrations, so it needs only the certificates for TLS.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /weir /usr/local/bin/weir
USER 65532:65532
ENV PATH=/usr/local/bin WEIR_LISTEN=:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["weir", "status", "--ready"]
ENTRYPOINT ["weir"]
CMD ["serve"]
