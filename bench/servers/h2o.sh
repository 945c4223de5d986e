#!/usr/bin/env bash
# h2o on one thread, with no access log. With DOCUMENT_ROOT, it serves the files of that directory under /files. Every
# other path gets a redirect, which is its cheapest response: a fixed body would need a file or the mruby interpreter.
set -euo pipefail

tls_options=''
[[ -v TLS_CERT ]] && tls_options=", ssl: {certificate-file: $TLS_CERT, key-file: $TLS_KEY, ocsp-update-interval: 0}"

cat >"$TMPDIR/h2o.conf" <<END
num-threads: 1
listen: {host: $HOST, port: $PORT$tls_options}
hosts:
  default:
    paths:
      ${DOCUMENT_ROOT:+"/files: {file.dir: $DOCUMENT_ROOT/files}"}
      /: {redirect: "http://localhost/"}
END

exec h2o --conf "$TMPDIR/h2o.conf"
