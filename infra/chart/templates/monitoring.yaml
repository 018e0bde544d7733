{{- $job := printf "%s/forecaddie" .Release.Namespace }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: forecaddie
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (default dict .Values.podMonitor.labels) (include "forecaddie.labels" (list $ "monitoring") | fromYaml) | include "forecaddie.strings" | nindent 4 }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: forecaddie }
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # `namespace` is the Ingress's, not the pod's.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: forecaddie
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (default dict .Values.prometheusRule.labels) (include "forecaddie.labels" (list $ "monitoring") | fromYaml) | include "forecaddie.strings" | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "$JOB" $job | nindent 2 }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: forecaddie-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  {{- /* After `helm upgrade --reuse-values`, the default in values.yaml may be missing. */}}
  labels: {{- include "forecaddie.labels" (list $ "monitoring" (.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- include "forecaddie.strings" . | nindent 4 }}
  {{- end }}
data:
  forecaddie.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
