#!/usr/bin/env bash
# HAProxy in front of the app on APP_PORT, with any argument as a further line of its defaults. SIGUSR1 stops it
# gracefully, and SIGUSR2 has the master hand the listener to a new worker.
set -euo pipefail

cat >"$TMPDIR/haproxy.cfg" <<END
global
  maxconn 1000
  hard-stop-after 8s
defaults
  mode http
  timeout connect 5s
  timeout client 75s
  timeout server 75s
  $*
listen app
  bind 127.0.0.1:$PORT
  server app 127.0.0.1:$APP_PORT
END

exec haproxy -W -db -f "$TMPDIR/haproxy.cfg"
