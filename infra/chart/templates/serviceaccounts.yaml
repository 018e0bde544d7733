{{- range $part := list "forwarder" "sidecar" "functions" }}
{{- if or (ne $part "functions") $.Values.functions.createServiceAccount }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: forecaddie-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "forecaddie.labels" (list $ $part) | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
