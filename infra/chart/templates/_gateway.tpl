{{/*
What every Gateway's Service starts from, as JSON. Unless `gateway.service` says otherwise it is like `service`, so that
an installation behind an internal load balancer opens no public one.
*/}}
{{- define "forecaddie.gatewayService" -}}
{{- $main := include "forecaddie.service" . | fromJson }}
{{- $own := .Values.gateway.service }}
{{- /* These name one load balancer, address or DNS record, or speak of the ports of Caddy's own Service. */}}
{{- $single := "external-dns|cloudflare|[-/](name|hostname|eip-allocations|private-ipv4-addresses|ipv6-addresses|ipv4|ipv6|ips?|backend-protocol|alpn-policy)$|-ssl-|loadBalancerIPs|allow-shared-ip|dns-label" }}
{{- $annotations := dict }}
{{- range $name, $value := merge (deepCopy ($main.annotations | default dict)) (include "forecaddie.nlbAnnotations" . | fromYaml | default dict) }}
{{- if not (regexMatch $single $name) }}{{ $_ := set $annotations $name $value }}{{ end }}
{{- end }}
{{- range $name, $value := $own.annotations }}{{ $_ := set $annotations $name $value }}{{ end }}
{{- $service := dict "type" ($own.type | default $main.type) }}
{{- $_ := set $service "annotations" (include "forecaddie.strings" $annotations | fromYaml) }}
{{- $_ := set $service "labels" (include "forecaddie.strings" (merge (dict) ($own.labels | default dict) (.Values.commonLabels | default dict)) | fromYaml) }}
{{- range list "externalTrafficPolicy" "ipFamilies" "ipFamilyPolicy" "loadBalancerClass" "loadBalancerSourceRanges" }}
{{- $value := get $own . | default (get $main .) }}
{{- if $value }}{{ $_ := set $service . $value }}{{ end }}
{{- end }}
{{- toJson $service }}
{{- end }}

{{/* Not empty if Gateways' load balancers send the PROXY protocol. Unless an option or AWS's annotations tell, they do as Caddy's own. */}}
{{- define "forecaddie.gatewayProxyProtocol" -}}
{{- $service := include "forecaddie.gatewayService" . | fromJson }}
{{- $nlb := include "forecaddie.nlb" (dict "Values" (dict "service" $service "hostPort" .Values.hostPort)) | fromJson }}
{{- if hasKey (include "forecaddie.options" . | fromJson) "gatewayProxyProtocol" }}
{{- include "forecaddie.flagOption" (list . "gatewayProxyProtocol") }}
{{- else if $nlb }}{{ if $nlb.sendsProxyHeader }}on{{ end }}
{{- else if eq $service.type (include "forecaddie.service" . | fromJson).type }}
{{- include "forecaddie.flagOption" (list . "proxyProtocol") }}
{{- end }}
{{- end }}

{{/* The options that `gateway` implies, as JSON. */}}
{{- define "forecaddie.gatewayOptions" -}}
{{- $options := dict }}
{{- with .Values.gateway }}
{{- if .enabled }}
{{- $options = dict "gatewayApi" true "gatewayPorts" (printf "%d-%d" (int .ports.first) (int .ports.last)) }}
{{- $_ := set $options "gatewayService" (include "forecaddie.gatewayService" $ | fromJson) }}
{{- $_ := set $options "gatewayProxyProtocol" (not (empty (include "forecaddie.gatewayProxyProtocol" $))) }}
{{- end }}
{{- end }}
{{- toJson $options }}
{{- end }}

{{/* A line for each fault in the values of `gateway`. */}}
{{- define "forecaddie.gatewayFaults" -}}
{{- $gateway := .Values.gateway }}
{{- range $key, $value := .Values.options }}
{{- if has (regexReplaceAll "[-_.]" (lower $key) "") (list "gatewayapi" "gatewayports" "gatewayservice") }}
The option {{ $key }} is set by the chart, with the rights that go with it. Use gateway.enabled, gateway.ports or gateway.service.
{{- end }}
{{- end }}
{{- if $gateway.enabled }}
{{- if or (lt (int $gateway.ports.first) 1024) (gt (int $gateway.ports.first) (int $gateway.ports.last)) }}
gateway.ports.first must be at least 1024, and no greater than gateway.ports.last.
{{- end }}
{{- range $name, $port := omit .Values.ports "forwarder" }}
{{- if and (ge (int $port) (int $gateway.ports.first)) (le (int $port) (int $gateway.ports.last)) }}
gateway.ports includes ports.{{ $name }} ({{ $port }}), which a Gateway's Service could then expose. Move one of them.
{{- end }}
{{- end }}
{{- if and (include "forecaddie.gatewayProxyProtocol" .) (not (include "forecaddie.proxySenders" .)) }}
Gateways' load balancers send the PROXY protocol, so name their subnets in options.proxyProtocolFrom.
{{- end }}
{{- if and .Values.admissionPolicy (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
gateway.enabled lets the functions write Services in this namespace, and only an admission policy keeps them from Caddy's own. That needs Kubernetes 1.30. To go without it, set admissionPolicy to false.
{{- end }}
{{- end }}
{{- end }}
