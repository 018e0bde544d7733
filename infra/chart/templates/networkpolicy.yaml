{{- include "forecaddie.defaults" . }}
{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $ports := .Values.ports }}
{{- /* The kubelet's probes need no rule: a policy never keeps a pod's own node out. */}}
{{- $scrapers := $policy.metricsFrom | default (list (dict "namespaceSelector" dict)) }}
{{- /* These rules name only ports. DNS and the API server often run outside the pod network, where no selector matches. */}}
{{- $basics := list (dict "protocol" "UDP" "port" 53) (dict "protocol" "TCP" "port" 53) }}
{{- range $policy.apiServerPorts }}{{ $basics = append $basics (dict "protocol" "TCP" "port" .) }}{{ end }}
{{- range $part := list "caddy" "forwarder" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ ternary "forecaddie" "forecaddie-forwarder" (eq $part "caddy") }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ $part) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "forecaddie.selector" (list $ $part) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if eq $part "caddy" }}
  ingress:
    - ports:
        - { protocol: TCP, port: {{ $ports.http }} }
        - { protocol: TCP, port: {{ $ports.https }} }
        {{- if include "forecaddie.flagOption" (list $ "http3") }}
        - { protocol: UDP, port: {{ $ports.https }} }
        {{- end }}
        {{- if $.Values.gateway.enabled }}
        - { protocol: TCP, port: {{ $.Values.gateway.ports.first }}, endPort: {{ $.Values.gateway.ports.last }} }
        {{- end }}
      {{- with $policy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{ protocol: TCP, port: {{ $ports.metrics }} }]
      from: {{- toYaml $scrapers | nindent 8 }}
  egress:
    {{- with $policy.egress }}
    - ports: {{- toYaml $basics | nindent 8 }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    # Backends, authentication services and certificate authorities can be anywhere, on any port.
    - {}
    {{- end }}
  {{- else }}
  ingress:
    - ports: [{ protocol: TCP, port: {{ $ports.forwarder }} }]
      from: {{- toYaml $scrapers | nindent 8 }}
  egress:
    - ports: {{- toYaml $basics | nindent 8 }}
    # EventBridge and STS.
    - ports: [{ protocol: TCP, port: 443 }]
    {{- if has $.Values.aws.credentials (list "podIdentity" "instance") }}
    # The Pod Identity agent, or the instance's metadata. Some network plugins match neither by its address.
    - ports: [{ protocol: TCP, port: 80 }]
    {{- end }}
    {{- with $policy.forwarderEgress }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}
