{{- include "forecaddie.defaults" . }}
{{- $options := merge (include "forecaddie.options" . | fromJson) (include "forecaddie.gatewayOptions" . | fromJson) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: forecaddie-options
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "options") | nindent 4 }}
data: {{- omit $options "acmeEABMacKey" | include "forecaddie.strings" | nindent 2 }}
{{- with $options.acmeEABMacKey }}
---
# Secret options stay out of the ConfigMap, which the functions read. Only the sidecar reads this Secret.
apiVersion: v1
kind: Secret
metadata:
  name: forecaddie-options
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "options") | nindent 4 }}
data:
  acmeEABMacKey: {{ toString . | trim | b64enc }}
{{- end }}
