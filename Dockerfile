FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN mkdir -p /image/bin /image/etc/ssl/certs /data \
    && mkdir -m 1777 /image/tmp \
    && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
    && CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -tags timetzdata -ldflags '-s -w' -o /image/bin/dorisync ./cmd/dorisync \
    && ln -s dorisync /image/bin/ccr_syncer

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 9190
ENTRYPOINT ["/bin/dorisync"]
# A published port reaches only a daemon that listens beyond the container's loopback.
CMD ["serve", "--listen", ":9190"]
