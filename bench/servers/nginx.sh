#!/usr/bin/env bash
# nginx in one process, which responds to every request itself over SERVER_PROTOCOL. With UPSTREAM_URL, it proxies
# to the apps in that list, with keep-alive connections, large buffers and no spooling to disk in either direction.
# With DOCUMENT_ROOT, it serves that directory as Debian's nginx.conf does, and compresses the files under /compressed.
set -euo pipefail

listen_options=''
[[ $SERVER_PROTOCOL == http2* ]] && listen_options='http2'
[[ -v TLS_CERT ]] && listen_options+=" ssl backlog=4096; ssl_certificate $TLS_CERT; ssl_certificate_key $TLS_KEY"

modules=''
upstream=''
response_directives='return 200 "Hello, World!";'
if [[ -v UPSTREAM_URL ]]; then
  read -ra addresses <<<"${UPSTREAM_URL//http:\/\//}"
  upstream="upstream app { $(printf 'server %s; ' "${addresses[@]}") keepalive 128; keepalive_requests 1000000000; }"
  response_directives="location / {
    proxy_pass http://app;
    proxy_http_version 1.1;
    proxy_set_header Connection '';
    proxy_set_header Host \$http_host;
    proxy_set_header X-Forwarded-For \$remote_addr;
    proxy_set_header X-Forwarded-Proto \$scheme;
    proxy_set_header X-Forwarded-Host \$http_host;
    proxy_buffer_size 16k;
    proxy_buffers 8 64k;
    proxy_max_temp_file_size 0;
    proxy_request_buffering off;
    client_body_buffer_size 256k;
    client_max_body_size 0;
  }"
elif [[ -v DOCUMENT_ROOT ]]; then
  modules='load_module /usr/lib/nginx/modules/ngx_http_brotli_filter_module.so;'
  # Lastcall compresses documents that it has in memory, so /compressed at least keeps its files open.
  response_directives="root $DOCUMENT_ROOT;
  sendfile on;
  tcp_nopush on;
  open_file_cache ${OPEN_FILE_CACHE:-off};
  location = /readyz { $response_directives }
  location /compressed/ {
    default_type application/json;
    open_file_cache max=16;
    gzip on;
    gzip_comp_level 6;
    gzip_types application/json;
    brotli on;
    brotli_comp_level 4;
    brotli_types application/json;
  }"
fi

# Every path is relative to TMPDIR, since the built-in ones belong to root.
cat >"$TMPDIR/nginx.conf" <<END
$modules
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 19000; }
http {
  $(printf '%s_temp_path spool; ' client_body proxy fastcgi uwsgi scgi)
  access_log off;
  keepalive_requests 1000000000;
  ssl_protocols TLSv1.3;
  default_type "text/plain; charset=utf-8";
  $upstream
  server {
    listen $HOST:$PORT $listen_options;
    $response_directives
  }
}
END

# Debian installs it outside an ordinary user's PATH.
PATH=$PATH:/usr/sbin exec nginx -e stderr -p "$TMPDIR" -c nginx.conf
