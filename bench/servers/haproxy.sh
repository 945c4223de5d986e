#!/usr/bin/env bash
# HAProxy on one thread, which responds to every request itself. It detects HTTP/2 by the connection preface.
set -euo pipefail

# Debian installs it outside an ordinary user's PATH.
PATH=$PATH:/usr/sbin exec haproxy -db -f /dev/stdin <<END
global
  nbthread 1
  maxconn 1000
frontend bench
  mode http
  timeout client 75s
  bind $HOST:$PORT
  http-request return status 200 content-type "text/plain; charset=utf-8" string "Hello, World!"
END
