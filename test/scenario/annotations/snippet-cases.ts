// Snippets, and the requests to try them with. A request is a path, or a path and the options of `http.request`.
// An Ingress has the path `/` unless it has `paths`. `others` are younger Ingresses of the same host.

const from = (localAddress: string, path = "/") => [path, { localAddress }];
const sending = (headers, path = "/") => [path, { headers }];
const as = (method: string, path = "/", headers = {}) => [path, { method, headers }];
const CLIENTS = ["127.0.0.1", "127.1.0.1", "127.1.2.1", "127.1.2.3", "127.2.0.1"].map((address) => from(address));
/** The backend answers `/status/N` with that status. */
const STATUSES = ["/", "/status/302", "/status/404", "/status/500"];
const AUTH = { "auth-url": "http://auth.default.svc/check" };
const USERS = ["/", sending({ "x-user": "ann" })];

export const CASES = {
  "response headers": {
    "configuration-snippet": String.raw`
      more_set_headers "X-Frame-Options: DENY" 'X-Quoted: a "b"; c # d';  # deny all;
      more_set_headers "X-One:replaced" "X-Two: " "X-Braces: {http.request.host} {";
      more_set_headers -s '404 500' "X-Failed: yes";
      more_clear_headers "X-Secret-*" x-powered-by;
      add_header X-Added "$request_method ${"$"}{host}s $request_uri";
      add_header X-Always a#b always;
      add_header X-Many further;
      add_header X-Absent $http_x_none;
      add_header X-Escaped "say \"hi\" \\ \d";`,
    requests: [...STATUSES, "/a%20b?c=d"],
  },
  "clearing comes before adding": {
    "configuration-snippet":
      "add_header X-One added always; more_clear_headers X-One; proxy_hide_header X-Two; add_header X-Two ours;",
    requests: STATUSES,
  },
  "request headers": {
    "configuration-snippet": `proxy_set_header X-Client "$remote_addr $scheme"; proxy_set_header X-Gone "";
      proxy_set_header X-Copy $http_x_given; more_set_input_headers "X-Input: set" "X-Old: "; more_clear_input_headers X-Older;
      proxy_set_header X-Seen $http_x_input; proxy_set_header X-Mesh $service_name.$namespace:$service_port;
      proxy_set_header Upgrade $http_upgrade; grpc_set_header X-Grpc no; proxy_buffers 4 32k;`,
    requests: [
      "/",
      sending({ "x-gone": "1", "x-given": "{a}", "x-input": "mine", "x-old": "1", "x-older": "1", "x-copy": "forged" }),
    ],
  },
  expires: {
    "configuration-snippet": String.raw`expires -1; if ($request_uri ~* \.(js|css)) { expires 1d12h; add_header Cache-Control "public"; }`,
    requests: ["/", "/a.JS?v=1", "/status/404?.css"],
  },
  "the last if that holds gives the headers": {
    "configuration-snippet": `add_header X-Outer 1; more_set_headers "X-Set: outer" "X-Kept: outer";
      if ($http_x_a) { add_header X-A 1; more_set_headers "X-Set: a"; }
      if ($http_x_b = "1") { more_set_headers "X-B: 1"; }`,
    requests: [
      "/",
      sending({ "x-a": "0" }),
      sending({ "x-a": "y" }),
      sending({ "x-b": "1" }),
      sending({ "x-a": "y", "x-b": "1" }),
    ],
  },
  "a preflight by hand": {
    "configuration-snippet": `add_header Access-Control-Allow-Origin $http_origin always;
      if ($request_method = 'OPTIONS') {
        add_header Access-Control-Allow-Origin $http_origin; add_header Access-Control-Max-Age 600;
        add_header Content-Length 0; return 204;
      }`,
    ...AUTH,
    requests: [
      as("OPTIONS", "/", { origin: "https://a.test" }),
      as("GET", "/", { origin: "https://a.test" }),
      ...USERS,
    ],
  },
  "a server's headers are inherited, unless the location has its own": {
    "server-snippet": `add_header X-Server 1; more_set_headers "X-Set: server" "X-More: server"; proxy_hide_header X-One;
      proxy_set_header X-Never 1; more_set_input_headers "X-Input: server"; server_tokens off; client_max_body_size 1;
      if ($http_x_stop) { return 302 /stopped; }`,
    others: [
      {
        paths: ["/own"],
        "configuration-snippet": 'add_header X-Own 1; more_set_headers "X-Set: own"; proxy_hide_header X-Two;',
      },
      { paths: ["/auth"], ...AUTH },
      { paths: ["/younger"], "server-snippet": "add_header X-Younger 1;" },
    ],
    requests: [
      "/",
      "/own",
      "/younger",
      sending({ "x-user": "ann" }, "/auth"),
      sending({ "x-stop": "1" }, "/own"),
      ["/", { body: "12" }],
    ],
  },
  returns: {
    "configuration-snippet": String.raw`add_header X-Added 1; more_set_headers "X-Set: 1";
      if ($uri = /text) { return 200 "one {two}\n$request_method\n"; }
      if ($uri = /robots.txt) { return 200 'User-agent: *'; }
      if ($uri = /gone) { return 410; }
      if ($uri = /teapot) { return 418 "short"; }
      if ($uri = /empty) { return 204; }
      if ($uri = /close) { return 444; }
      if ($uri = /bare) { return https://new.test/x?y; }
      if ($uri != /moved) { return 308 $scheme://new.test$request_uri; }
      return 301 /new$is_args$args;
      return 500;`,
    requests: [
      "/text",
      "//%74ext",
      "/robots.txt",
      "/gone",
      "/teapot",
      "/empty",
      "/close",
      "/bare",
      "/a%2Fb?c=%20",
      "/moved",
      "/moved?a",
    ],
  },
  "a return comes before the checks of access": {
    "configuration-snippet": "if ($http_x_open) { return 200 open; }",
    "allowlist-source-range": "127.1.0.0/16",
    ...AUTH,
    requests: ["/", sending({ "x-open": "1" }), from("127.1.0.1")],
  },
  conditions: {
    "server-snippet": String.raw`if ($request_method !~ ^(GET|HEAD)$ ) { return 405; }
      if ( $http_user_agent ~* "(bot|crawl){1,2}" ) { return 403; }
      if ($http_x_forwarded_proto = "http") { return 301 https://$host$request_uri; }
      if ($http_x_key != "") { return 401; }
      if ($cookie_beta = yes) { return 307 /beta; }
      if ($remote_addr = 127.2.0.1) { return 429; }
      if ($args ~ "debug=(\d+)") { return 302 /level/$1; }
      if ($request_uri ~ ^/raw/(.*)) { return 301 /new/$1; }
      if ($scheme = https) { return 500; }`,
    paths: ["/app"],
    requests: [
      ...[
        "/app",
        "/other",
        "/app?debug=12",
        "/raw/a%20b?c",
        as("POST", "/other"),
        as("HEAD", "/app"),
        from("127.2.0.1"),
      ],
      ...[
        { "user-agent": "A-BOT" },
        { "x-forwarded-proto": "http" },
        { "x-key": "1" },
        { cookie: "a=b; beta=yes" },
      ].map((it) => sending(it, "/app?a")),
    ],
  },
  "the host": {
    "server-snippet": String.raw`if ($host ~ ^www\.(.+)$) { return 301 https://$1$request_uri; }
      if ($host = 'old.test') { rewrite ^/(.*)$ https://new.test/$1 permanent; }`,
    "server-alias": "www.shop.test, old.test",
    requests: ["/", sending({ host: "WWW.shop.test:80" }, "/a?b"), sending({ host: "old.test" }, "/a/b?c")],
  },
  "redirecting rewrites": {
    "configuration-snippet": `rewrite ^(/app)$ $1/ redirect;
      rewrite ^/old/(.*)$ /new/$1 permanent;
      rewrite ^/drop/(.*) https://new.test/$1?;
      rewrite ^/find/(.*) /search?q=$1 redirect;
      rewrite (?i)/twice https://new.test$request_uri permanent;`,
    requests: [
      ...[
        "/app",
        "/app?a=b",
        "/app/",
        "/APP",
        "/old/",
        "/old/a/b?c=%2F&d",
        "/%6Fld//a%20b",
        "/old/caf%C3%A9%25%23",
        "/old/a%0D%0AX-A:%20b",
      ],
      ...["/drop/a?b", "/find/a?b=c", "/find/a%26b%20c", "/x/TWICE?a"],
    ],
  },
  "rewrites that end in break": {
    "configuration-snippet":
      "rewrite ^/api/(.*)$ /v2/$1 break; rewrite ^/v2/(.*) /item?id=$1 break; rewrite ^/bare /? break;",
    requests: ["/", "/api/a%20b?c=d", "/v2/7", "/v2/7?a=b", "/bare?a"],
  },
  "the first of allow and deny that matches": {
    "configuration-snippet":
      "allow 127.1.2.3; deny 127.1.2.0/24; allow 127.1.0.0/16; deny 127.1.0.1; deny all; allow 127.2.0.1;",
    requests: CLIENTS,
  },
  "a client that no directive matches": {
    "configuration-snippet": "allow 127.1.2.0/24; deny 127.1.0.0/16; deny ::1;",
    "denylist-source-range": "127.1.2.3",
    requests: CLIENTS,
  },
  "an annotation's allow list comes first": {
    "configuration-snippet": "allow 127.2.0.1; deny all;",
    "allowlist-source-range": "127.1.0.0/16",
    requests: CLIENTS,
  },
  "satisfy any": {
    "configuration-snippet": "satisfy any; allow 127.1.0.0/16; deny all;",
    ...AUTH,
    requests: [...USERS, from("127.1.0.1")],
  },
  "a server's allow and deny": {
    "server-snippet": "allow 127.1.0.0/16; deny all; location /text { return 200 text; }",
    paths: ["/app"],
    others: [
      { paths: ["/sibling"] },
      { paths: ["/open"], "configuration-snippet": "allow all;" },
      { paths: ["/listed"], "allowlist-source-range": "127.2.0.0/16" },
    ],
    requests: ["/app", "/sibling", "/open", "/listed", "/text", "/none"].flatMap((path) => [
      path,
      from("127.1.0.1", path),
      from("127.2.0.1", path),
    ]),
  },
  locations: {
    "server-snippet": String.raw`add_header X-Server 1 always;
      location /metrics { deny all; }
      location /metrics/health { default_type application/json; return 200 '{"up":true}'; }
      location = /exact { return 301 $scheme://$host/dav; }
      location =/security.txt { add_header X-Own 1; return 200 "Contact: none"; }
      location ^~ /static/ { return 410; }
      location ~ \.(php|env)$ { deny all; return 404; }
      location ~* "^/v(\d{1,2})/(.*)" { return 302 /version/$1/$2; }
      location ~ ^/v1 { return 500; }
      location /office { allow 127.1.0.0/16; deny all; }
      location /hidden { internal; }
      location /api { if ($request_method = POST) { return 405; } return 204; }`,
    paths: ["/", "/api/open"],
    requests: [
      ...[
        "/",
        "/metrics",
        "/metricsx",
        "/Metrics",
        "/x/../%6Detrics",
        "//metrics/a",
        "/metrics/health",
        "/exact",
        "/exact/",
        "/security.txt",
      ],
      ...[
        "/static/a.php",
        "/a/b.php",
        "/a/b.PHP",
        "/a.php%0A",
        "/a.php/b",
        "/metrics/a.env",
        "/api/open/a.php",
        "/V1/a",
        "/v1",
        "/v100/",
      ],
      ...["/office", from("127.1.0.1", "/office"), "/hidden", "/api", as("POST", "/api/x"), "/api/open", "/api/open/x"],
    ],
  },
  "locations among expressions": {
    "server-snippet":
      "location /ping { return 200 pong; } location ^~ /app/a { return 410; } location ~ /b$ { deny all; }",
    "use-regex": "true",
    paths: ["/app(/|$)(.*)", "/p.*"],
    requests: ["/ping", "/app", "/app/a/b", "/app/b", "/none"],
  },
  "a file server's host": {
    "server-snippet": String.raw`server_tokens off;
      proxy_hide_header X-Powered-By;
      rewrite ^/\.well-known/finger /front.php/finger last;
      if ($http_x_stop) { return 403; }
      rewrite ^/\.well-known/private /private/info last;
      rewrite ^/\.well-known/lib /lib/a last;
      rewrite ^/\.well-known/meta /public.php?service=meta;
      location = /.well-known/dav { return 301 $scheme://$host/remote.php/dav; }
      location = /robots.txt { allow all; log_not_found off; access_log off; }
      location ~ ^/(?:lib|3rdparty|data)/ { deny all; }`,
    others: [{ paths: ["/private"], ...AUTH }],
    requests: [
      ...["finger?a=b", "meta", "meta.json?a", "private", "lib", "dav"].map((name) => `/.well-known/${name}`),
      ...["finger", "meta"].map((name) => sending({ "x-stop": "1" }, `/.well-known/${name}`)),
      ...[
        sending({ "x-user": "ann" }, "/.well-known/private"),
        "/robots.txt",
        "/lib/a",
        "/library",
        "/files/a%3Bb%2Fc",
      ],
    ],
  },
  "headers for the authentication service": {
    ...AUTH,
    "auth-snippet":
      "proxy_set_header X-Forwarded-Host $http_host; proxy_set_header X-Tenant 'a b'; proxy_set_header X-Gone '';",
    "configuration-snippet": `proxy_set_header X-Asked "as $asked"; add_header X-Name $name; proxy_set_header X-None $none;
      auth_request_set $asked $upstream_http_x_asked; auth_request_set $name $upstream_http_x_name; auth_request_set $none $upstream_http_x_none;`,
    requests: [
      "/",
      sending({
        "x-user": "ann",
        "x-forwarded-host": "forged",
        "x-tenant": "forged",
        "x-gone": "1",
        "x-none": "forged",
      }),
    ],
  },
  "returns in place of the authentication service": {
    ...AUTH,
    "auth-snippet": `if ($request_uri = "/health") { return 200; } if ($request_method = OPTIONS) { return 204; }
      if ($http_x_user = eve) { return 403; } if ($http_x_user = bob) { return 401; } if ($http_x_user = joe) { return 302 /; }`,
    requests: [
      "/",
      "/health",
      "/health?a",
      as("OPTIONS"),
      ...["ann", "eve", "bob", "joe"].map((user) => sending({ "x-user": user })),
    ],
  },
};
