{{/* Takes (list $ component). */}}
{{- define "forecaddie.selector" -}}
app.kubernetes.io/name: forecaddie
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "forecaddie.labels" -}}
{{- $ := index . 0 -}}
{{ include "forecaddie.selector" . }}
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* An option that is a list, or text with commas or white space between its items, as JSON. */}}
{{- define "forecaddie.list" -}}
{{- if kindIs "slice" . }}{{ toStrings . | uniq | toJson }}
{{- else }}{{ regexSplit "[\\s,\\[\\]\"']+" (toString (default "" .)) -1 | compact | uniq | toJson }}
{{- end }}
{{- end }}

{{- define "forecaddie.watchNamespaces" -}}
{{ include "forecaddie.list" .Values.options.watchNamespaces }}
{{- end }}

{{/* The further kinds, each with its `group` and `resource`, as JSON. */}}
{{- define "forecaddie.kinds" -}}
{{- $entries := .Values.forwarder.kinds }}
{{- if .Values.federation.hub }}
{{- $entries = append $entries (dict "kind" "multiclusterdns.kubefed.io/v1alpha1/IngressDNSRecord" "writeStatus" true) }}
{{- end }}
{{- $kinds := list }}
{{- range $entries }}
{{- $parts := splitList "/" .kind }}
{{- $group := ternary (first $parts) "" (and (eq (len $parts) 3) (ne (first $parts) "core")) }}
{{- $resource := .resource | default (include "forecaddie.plural" (last $parts | lower)) }}
{{- if and (eq $group "") (or (eq $resource "secrets") (eq (last $parts | lower) "secret")) }}
{{- fail (printf "forwarder.kinds: %q is refused: neither the forwarder nor the functions may read Secrets" .kind) }}
{{- end }}
{{- $kinds = append $kinds (merge (dict "group" $group "resource" $resource) .) }}
{{- end }}
{{- toJson $kinds }}
{{- end }}

{{- define "forecaddie.plural" -}}
{{- if eq . "endpoints" }}{{ . }}
{{- else if regexMatch "(s|x|z|ch|sh)$" . }}{{ . }}es
{{- else if regexMatch "[^aeiou]y$" . }}{{ trimSuffix "y" . }}ies
{{- else }}{{ . }}s
{{- end }}
{{- end }}
