groups:
  - name: forecaddie
    rules:
      - alert: ForecaddieCaddyDown
        expr: absent(up{job="$JOB",container="caddy"} == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No Caddy pod of $JOB answers its scrape.
      - alert: ForecaddieConfigRefused
        expr: forecaddie_config_refused{job="$JOB"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pod }} refused the published config, and serves the last good one. Run `forecaddie status`."
      - alert: ForecaddieConfigBehind
        expr: forecaddie_config_lag_seconds{job="$JOB"} > 120
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pod }} has not loaded the published config. Run `forecaddie doctor`."
      - alert: ForecaddieCertificateExpiring
        # A certificate from ACME is renewed with a third of its life left, which may be less than 14 days.
        expr: >-
          min by (namespace, secret, host) (forecaddie_certificate_expiry_timestamp_seconds{job="$JOB"}) - time() < 14 * 86400
          unless min by (namespace, secret, host) (
            forecaddie_certificate_expiry_timestamp_seconds{job="$JOB"} - forecaddie_certificate_lifetime_seconds{job="$JOB"} / 7
          ) > time()
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The certificate {{ $labels.namespace }}/{{ $labels.secret }}{{ $labels.host }} expires within 14 days."
      - alert: ForecaddieSecretUnusable
        expr: max(forecaddie_secret_problems{job="$JOB"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An Ingress refers to a Secret that is missing or broken. Run `forecaddie status`.
      - alert: ForecaddieIngressErrors
        # A series has either `ingress`, or the `kind` and name of a Gateway API `route`.
        expr: >-
          sum by (namespace, ingress, kind, route) (rate(forecaddie_requests_total{job="$JOB",status=~"5.."}[5m]))
          / sum by (namespace, ingress, kind, route) (rate(forecaddie_requests_total{job="$JOB"}[5m])) > 0.05
          and sum by (namespace, ingress, kind, route) (rate(forecaddie_requests_total{job="$JOB"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Over 5% of requests to {{ or $labels.kind "Ingress" }} {{ $labels.namespace }}/{{ $labels.ingress }}{{ $labels.route }} end in a 5xx.'
      - alert: ForecaddieIngressSlow
        # The limit is a bucket's bound. A quantile is interpolated, and would take requests of 1.1 s for 2.4 s.
        expr: >-
          sum by (namespace, ingress, kind, route) (rate(forecaddie_request_duration_seconds_bucket{job="$JOB",le="2.5"}[5m]))
          / sum by (namespace, ingress, kind, route) (rate(forecaddie_request_duration_seconds_count{job="$JOB"}[5m])) < 0.95
        for: 15m
        labels: { severity: info }
        annotations:
          summary: 'Over 5% of requests to {{ or $labels.kind "Ingress" }} {{ $labels.namespace }}/{{ $labels.ingress }}{{ $labels.route }} take more than 2.5 s.'
      - alert: ForecaddieSidecarRestarting
        expr: increase(forecaddie_sidecar_restarts_total{job="$JOB"}[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "The sidecar's worker in {{ $labels.pod }} keeps being replaced. Read its log."
