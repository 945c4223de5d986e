# ./dev build
# deploy/stage.sh build/image build/release/bin/{lastcall,lastcall-demo}
# docker build --tag lastcall-demo:0.1.0 --file deploy/Dockerfile build/image
FROM scratch
COPY . /
USER 65532:65532

# `docker stop` kills after 10 s, so the drain must end sooner.
ENV HOST=* PORT=3000 ADMIN_PORT=9090 GRACE_MS=9s
EXPOSE 3000 9090
HEALTHCHECK --interval=10s --start-period=5m CMD ["/bin/lastcall", "probe", "http://127.0.0.1:9090/readyz"]

ENTRYPOINT ["/bin/lastcall", "run", "--"]
CMD ["/bin/lastcall-demo"]
