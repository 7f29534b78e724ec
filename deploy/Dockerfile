# From the repository's root: docker build -f deploy/Dockerfile -t claude-agent-exporter .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out && mkdir /out/state

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/bin/claude-agent-exporter /usr/local/bin/
COPY --from=build --chown=nonroot:nonroot /out/state /state
ENV CLAUDE_AGENT_EXPORTER_CLAUDE_DIR=/claude \
    CLAUDE_AGENT_EXPORTER_STATE_DIR=/state
VOLUME /state
EXPOSE 10094
ENTRYPOINT ["/usr/local/bin/claude-agent-exporter"]
CMD ["serve", "--web.listen-address", "0.0.0.0:10094"]
