{{/* Takes (list $ component). */}}
{{- define "forecaddie.selector" -}}
app.kubernetes.io/name: forecaddie
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Takes (list $ component), and optionally the object's own labels. Those override `commonLabels`; the chart's override both. */}}
{{- define "forecaddie.labels" -}}
{{- $ := index . 0 }}
{{- $own := include "forecaddie.selector" . | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/instance" $.Release.Name }}
{{- $_ := set $own "app.kubernetes.io/version" $.Chart.AppVersion }}
{{- $_ := set $own "app.kubernetes.io/managed-by" $.Release.Service }}
{{- $labels := dict }}
{{- range concat (list $.Values.commonLabels) (slice . 2) (list $own) | compact }}
{{- range $name, $value := . }}{{ $_ := set $labels $name $value }}{{ end }}
{{- end }}
{{- include "forecaddie.strings" $labels }}
{{- end }}

{{/* A map of labels or annotations, whose values must be text however they were typed. */}}
{{- define "forecaddie.strings" -}}
{{- $strings := dict }}
{{- range $name, $value := . }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $strings $name (ternary $value (toRawJson $value) (kindIs "string" $value)) }}{{ end }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/* The entries of a map that have a value, as YAML. */}}
{{- define "forecaddie.present" -}}
{{- $present := dict }}
{{- range $name, $value := . }}{{ if $value }}{{ $_ := set $present $name $value }}{{ end }}{{ end }}
{{- with $present }}{{ toYaml . }}{{ end }}
{{- end }}

{{- define "forecaddie.image" -}}
image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes the capabilities to keep. */}}
{{- define "forecaddie.securityContext" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with . }}
    add: {{ toJson . }}
    {{- end }}
{{- end }}

{{/* Restarts a container after 20 s of silence. A frozen container cannot drain, so its grace period is short. */}}
{{- define "forecaddie.liveness" -}}
periodSeconds: 5
timeoutSeconds: 5
failureThreshold: 4
terminationGracePeriodSeconds: 1
{{- end }}

{{/* Takes (list $ portName). */}}
{{- define "forecaddie.address" -}}
{{- $ := index . 0 }}
{{- $host := $.Values.bindAddress }}
{{- printf "%s:%d" (ternary (printf "[%s]" $host) $host (contains ":" $host)) (get $.Values.ports (index . 1) | int) }}
{{- end }}

{{/* The further kinds as JSON, once for each `namespace` ("" is all), with their `group` and `resource`. */}}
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
{{- if and (eq $group "") (or (eq $resource "secrets") (has (last $parts | lower) (list "secret" "secrets"))) }}
{{- fail (printf "forwarder.kinds: %q is refused: neither the forwarder nor the functions may read Secrets" .kind) }}
{{- end }}
{{- $entry := . }}
{{- $namespaces := ternary list (include "forecaddie.watchNamespaces" $ | fromJsonArray) (not (empty .clusterScoped)) }}
{{- range compact (list .namespace) | default $namespaces | default (list "") }}
{{- $kinds = append $kinds (merge (dict "group" $group "resource" $resource "namespace" .) $entry) }}
{{- end }}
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

{{/* Node's flags for a program that mostly waits. Without the optimising compiler and WebAssembly it needs 10 MB less. */}}
{{- define "forecaddie.smallNode" -}}
--lite-mode, --max-semi-space-size=1, --v8-pool-size=1
{{- end }}

{{/* Not empty if the chart installs its admission policies, which need Kubernetes 1.30. */}}
{{- define "forecaddie.hasPolicy" -}}
{{- if and .Values.admissionPolicy (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}yes{{ end }}
{{- end }}
