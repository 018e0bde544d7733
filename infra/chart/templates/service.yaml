{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
metadata:
  name: forecaddie
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "forecaddie.labels" (list $ "caddy") | nindent 4 }}
    {{- with $service.labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with $service.annotations }}
  annotations:
    {{- range $name, $value := . }}
    {{ $name | quote }}: {{ $value | toString | quote }}
    {{- end }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector: {{- include "forecaddie.selector" (list $ "caddy") | nindent 4 }}
  ports:
    - { name: http, port: {{ $service.httpPort }}, targetPort: http }
    - { name: https, port: {{ $service.httpsPort }}, targetPort: https }
