{{- include "forecaddie.defaults" . }}
{{- if .Values.gateway.enabled }}
# Owns the Services of Gateways, so that Kubernetes deletes them with the release, or when gateway.enabled is turned off.
apiVersion: v1
kind: ConfigMap
metadata:
  name: forecaddie-gateways
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
{{- end }}
