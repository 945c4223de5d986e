#!/usr/bin/env bash
# Caddy in front of the app on APP_PORT. SIGTERM stops it gracefully.
set -euo pipefail

cat >"$TMPDIR/Caddyfile" <<END
{
	admin off
	auto_https off
	grace_period 8s
	servers {
		protocols h1 h2 h2c
	}
}

http://:$PORT {
	bind 127.0.0.1
	reverse_proxy 127.0.0.1:$APP_PORT
}
END

HOME=$TMPDIR exec caddy run --config "$TMPDIR/Caddyfile"
