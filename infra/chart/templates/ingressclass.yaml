{{- if .Values.ingressClass.create }}
{{- range $index, $name := include "forecaddie.list" .Values.options.classNames | fromJsonArray | default (list "caddy") }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ $name | quote }}
  labels: {{- include "forecaddie.labels" (list $ "class") | nindent 4 }}
  {{- if and $.Values.ingressClass.default (eq $index 0) }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: forecaddie.io/ingress-controller
{{- end }}
{{- end }}
