{{- range $part := list "forwarder" "sidecar" "functions" }}
{{- if or (ne $part "functions") $.Values.functions.createServiceAccount }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: forecaddie-{{ $part }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ $part) | nindent 4 }}
  {{- with and (eq $part "forwarder") $.Values.forwarder.serviceAccountAnnotations }}
  annotations: {{- include "forecaddie.strings" . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
{{- if .Values.functions.createToken }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: forecaddie-functions-token
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: forecaddie-functions
    # Kubernetes deletes a token whose account is not there yet.
    argocd.argoproj.io/sync-wave: "1"
{{- end }}
