{{- include "forecaddie.defaults" . }}
{{- $services := dict "forecaddie" (include "forecaddie.service" . | fromJson) }}
{{- range $name, $given := .Values.extraServices }}
{{- $service := deepCopy $given }}
{{- include "forecaddie.fill" (list $service (dict "enableHttp" true "enableHttps" true "httpPort" 80 "httpsPort" 443 "targetPorts" (dict "http" "http" "https" "https"))) }}
{{- $_ := set $services (printf "forecaddie-%s" $name) $service }}
{{- end }}
{{- range $name, $service := $services }}
{{- $isMain := eq $name "forecaddie" }}
{{- $fields := pick $service "clusterIP" "externalIPs" "internalTrafficPolicy" "ipFamilies" "ipFamilyPolicy" }}
{{- if ne $service.type "ClusterIP" }}{{ $fields = merge $fields (pick $service "externalTrafficPolicy") }}{{ end }}
{{- if eq $service.type "LoadBalancer" }}
{{- $fields = merge $fields (pick $service "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges") }}
{{- end }}
{{- /* Argo CD neither looks the Service up nor, by default, patches it on the server. */}}
{{- $annotations := dict "argocd.argoproj.io/sync-options" "ServerSideApply=true" }}
{{- if $isMain }}{{ $annotations = merge $annotations (include "forecaddie.nlbAnnotations" $ | fromYaml) }}{{ end }}
{{- $ports := list }}
{{- if $service.enableHttp }}{{ $ports = append $ports (list "http" "http" "TCP") }}{{ end }}
{{- if $service.enableHttps }}{{ $ports = append $ports (list "https" "https" "TCP") }}{{ end }}
{{- if not $ports }}{{ fail (printf "The Service %s has no port: set enableHttp or enableHttps." $name) }}{{ end }}
{{- if and $isMain $service.enableHttps (include "forecaddie.udpPort" $) }}
{{- /* The UDP port must come last. A client-side patch merges the two ports that have one number, and in this order TCP wins. */}}
{{- $ports = append $ports (list "http3" "https" "UDP") }}
{{- $_ := set $annotations "forecaddie.io/udp-port" "listed" }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "caddy" $service.labels) | nindent 4 }}
  annotations: {{- mergeOverwrite $annotations ($service.annotations | default dict) | include "forecaddie.strings" | nindent 4 }}
spec:
  type: {{ $service.type }}
  {{- with include "forecaddie.present" $fields }}{{ nindent 2 . }}{{ end }}
  selector: {{- include "forecaddie.selector" (list $ "caddy") | nindent 4 }}
  ports:
    {{- range $port := $ports }}
    {{- $target := ternary (include "forecaddie.targetPort" (list $ (index $port 1))) (get $service.targetPorts (index $port 1)) $isMain }}
    - name: {{ first $port }}
      protocol: {{ last $port }}
      port: {{ get $service (printf "%sPort" (index $port 1)) }}
      {{- /* A patch tells a container's ports apart by number alone, so the UDP one goes by its number. */}}
      targetPort: {{ ternary $.Values.ports.https $target (eq (first $port) "http3") }}
      {{- with and (ne $service.type "ClusterIP") (get ($service.nodePorts | default dict) (index $port 1)) }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
