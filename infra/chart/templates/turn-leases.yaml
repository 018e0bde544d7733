{{- include "forecaddie.defaults" . }}
# reconcile-config and sync-status take turns at large changes, each under its Lease. The chart creates them, so that
# the functions need no right to create Leases.
{{- range list "forecaddie-build" "forecaddie-status" }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
{{- end }}
