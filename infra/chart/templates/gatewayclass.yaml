{{- include "forecaddie.defaults" . }}
{{- $gateway := .Values.gateway }}
{{- /* Without its CRD the class would fail the whole release, Ingresses included. */}}
{{- if and $gateway.enabled $gateway.createClass (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass") }}
{{- range include "forecaddie.listOption" (list . "gatewayClassNames") | fromJsonArray | default (list "caddy") }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ quote . }}
  labels: {{- include "forecaddie.labels" (list $ "class") | nindent 4 }}
spec:
  controllerName: forecaddie.io/gateway-controller
{{- end }}
{{- end }}
