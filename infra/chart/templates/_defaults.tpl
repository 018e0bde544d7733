{{/*
`helm upgrade --reuse-values` takes the installed chart's values.yaml in place of this one's, so every value that was
added after version 0.1.0 may be missing. This fills in those that a template cannot do without. Each template that
reads such a value starts with it.
*/}}
{{- define "forecaddie.defaults" -}}
{{- include "forecaddie.fill" (list .Values (include "forecaddie.laterValues" . | fromYaml)) }}
{{- end }}

{{/* As in values.yaml. */}}
{{- define "forecaddie.laterValues" -}}
kind: Deployment
admissionPolicy: true
autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 10 }
gateway: { enabled: false, createClass: true, ports: { first: 20000, last: 29999 }, service: { type: "" } }
hostPort: { enabled: false, ports: { http: 80, https: 443 } }
networkPolicy: { enabled: false, apiServerPorts: [443, 6443] }
service: { enableHttp: true, enableHttps: true, keepUDPPort: true, targetPorts: { http: http, https: https } }
ports: { certificates: 9768 }
{{- end }}

{{/* Takes (list values defaults). Unlike `merge`, it keeps a false or a 0. */}}
{{- define "forecaddie.fill" -}}
{{- $values := first . }}
{{- range $name, $default := last . }}
{{- if kindIs "invalid" (index $values $name) }}{{ $_ := set $values $name $default }}
{{- else if kindIs "map" $default }}{{ include "forecaddie.fill" (list (index $values $name) $default) }}
{{- end }}
{{- end }}
{{- end }}
