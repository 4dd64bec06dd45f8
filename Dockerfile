# On Linux, scripts/image compiles on the host and builds the last stage alone.
ARG RUST_IMAGE=rust:1.95-slim-bookworm
FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN binary=$(scripts/static-binary) && cp "$binary" /installgate

FROM scratch
LABEL org.opencontainers.image.title=installgate org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /installgate /installgate
# A number, so that the kubelet can verify runAsNonRoot: the manifests name no user.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/installgate"]
CMD ["operator"]
