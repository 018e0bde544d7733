apiVersion: v1
kind: ConfigMap
metadata:
  name: forecaddie-options
  namespace: {{ .Release.Namespace }}
  labels: {{- include "forecaddie.labels" (list $ "options") | nindent 4 }}
data:
  {{- $options := mergeOverwrite (dict "configFormats" (list 1)) (deepCopy .Values.options) }}
  {{- range $name, $value := $options }}
  {{- if not (kindIs "invalid" $value) }}
  {{ $name | quote }}: {{ ternary $value (toRawJson $value) (kindIs "string" $value) | toJson }}
  {{- end }}
  {{- end }}
