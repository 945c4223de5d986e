#!/usr/bin/env bash
# nginx in front of the app on APP_PORT. SIGQUIT stops it gracefully, and SIGHUP replaces its workers.
set -euo pipefail

# Every path is relative to TMPDIR, since the built-in ones belong to root.
cat >"$TMPDIR/nginx.conf" <<END
daemon off;
pid nginx.pid;
error_log stderr;
worker_shutdown_timeout 8s;
events {}
http {
  $(printf '%s_temp_path spool; ' client_body proxy fastcgi uwsgi scgi)
  access_log off;
  upstream app { server 127.0.0.1:$APP_PORT; keepalive 64; }
  server {
    listen 127.0.0.1:$PORT;
    location / {
      proxy_pass http://app;
      proxy_http_version 1.1;
      proxy_set_header Connection '';
    }
  }
}
END

exec nginx -e stderr -p "$TMPDIR" -c nginx.conf
