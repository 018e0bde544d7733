{{/*
Caddy reads its tracing settings only from its environment. This gives those variables, for the options that start
with "tracing". A variable that the values set themselves is left to them.
*/}}
{{- define "forecaddie.tracingEnv" -}}
{{- $given := dict }}
{{- range $name, $value := include "forecaddie.options" . | fromJson }}
{{- with toString $value | trim }}{{ $_ := set $given $name . }}{{ end }}
{{- end }}
{{- with $given.tracingEndpoint }}
{{- $protocol := $given.tracingProtocol | default "auto" | lower }}
{{- $overHttp := or (eq $protocol "http") (and (eq $protocol "auto") (regexMatch "//[^/]*(:4318/?$|/.)" .)) }}
{{- $parentBased := or (not $given.tracingParentBased) (include "forecaddie.flagOption" (list $ "tracingParentBased")) }}
{{- /* The last variable bounds how long Caddy waits for a missing receiver when it stops. */}}
{{- $variables := dict
  "OTEL_EXPORTER_OTLP_ENDPOINT" (trimSuffix "/" . | trimSuffix "/v1/traces")
  "OTEL_EXPORTER_OTLP_PROTOCOL" (ternary "http/protobuf" "grpc" $overHttp)
  "OTEL_SERVICE_NAME" ($given.tracingServiceName | default "forecaddie")
  "OTEL_TRACES_SAMPLER" (ternary "traceidratio" "parentbased_traceidratio" (not $parentBased))
  "OTEL_TRACES_SAMPLER_ARG" ($given.tracingSampleRatio | default "1")
  "OTEL_BSP_EXPORT_TIMEOUT" "5000"
}}
{{- range concat ($.Values.caddy.env | default list) ($.Values.extraEnvs | default list) }}{{ $_ := unset $variables .name }}{{ end }}
{{- range $name, $value := $variables }}
- { name: {{ $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- end }}
