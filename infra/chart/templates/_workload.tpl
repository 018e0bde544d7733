{{/*
The Deployment's `replicas`, or nothing to leave them to the autoscaler.

An upgrade that drops the field resets it to 1. So where Helm has set it before, it goes on stating the live number:
after a server-side apply until the autoscaler has taken the field over, and after a client-side one for good. The
annotation forecaddie.io/replicas marks a Deployment whose manifest is already without the field.
*/}}
{{- define "forecaddie.replicas" -}}
{{- if not .Values.autoscaling.enabled }}{{ .Values.replicaCount }}
{{- else }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace "forecaddie" }}
{{- $released := dig "metadata" "annotations" "forecaddie.io/replicas" "" . }}
{{- range .metadata.managedFields }}
{{- $fields := dig "fieldsV1" "f:spec" dict . }}
{{- if and (eq .operation "Apply") (hasKey $fields "f:selector") (not (hasKey $fields "f:replicas")) }}{{ $released = true }}{{ end }}
{{- end }}
{{- if not $released }}{{ max .spec.replicas $.Values.autoscaling.minReplicas }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
How long a new pod is ready before the next old one goes. Without a readiness gate, that is all the time that a
Network Load Balancer gets to take it in. These figures give it four minutes before the last old pod goes.
*/}}
{{- define "forecaddie.minReadySeconds" -}}
{{- $fewest := ternary .Values.autoscaling.minReplicas .Values.replicaCount .Values.autoscaling.enabled }}
{{- if not (kindIs "invalid" .Values.minReadySeconds) }}{{ .Values.minReadySeconds }}
{{- else if not (include "forecaddie.missingGateLabel" .) }}20
{{- else if and (eq .Values.kind "Deployment") (eq (int $fewest) 1) }}240
{{- else }}120
{{- end }}
{{- end }}

{{- define "forecaddie.rollingUpdate" -}}
{{- /* A new pod could not attach a single-node volume from another node, nor take a host port that the old one holds. */}}
{{- $singleNode := and (include "forecaddie.claim" .) (ne .Values.certificates.accessMode "ReadWriteMany") }}
{{- $surges := not (or $singleNode .Values.hostPort.enabled) }}
{{- toYaml (ternary (dict "maxSurge" "25%" "maxUnavailable" 0) (dict "maxSurge" 0 "maxUnavailable" 1) $surges) }}
{{- end }}

{{/* A line for each way in which the values of Caddy's workload contradict each other. */}}
{{- define "forecaddie.workloadFaults" -}}
{{- $values := .Values }}
{{- $scaling := $values.autoscaling }}
{{- $daemonSet := eq $values.kind "DaemonSet" }}
{{- $several := or $daemonSet (gt (int (ternary $scaling.maxReplicas $values.replicaCount $scaling.enabled)) 1) }}
{{- $claim := include "forecaddie.claim" . }}
{{- if and $claim $several (ne $values.certificates.accessMode "ReadWriteMany") }}
The claim {{ $claim }} is mounted so that its certificates are imported, and only one pod can mount it. Upgrade once with replicaCount: 1, and then set certificates.persist to false: any number of replicas will do. If the claim is ReadWriteMany, say so in certificates.accessMode.
{{- end }}
{{- if $scaling.enabled }}
{{- if $daemonSet }}
autoscaling.enabled needs kind: Deployment. A DaemonSet has one pod on each node.
{{- end }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
autoscaling.minReplicas is above autoscaling.maxReplicas.
{{- end }}
{{- $resources := $values.resources | default dict }}
{{- range $resource, $_ := include "forecaddie.scalingTargets" . | fromYaml }}
{{- if not (or (get ($resources.requests | default dict) $resource) (get ($resources.limits | default dict) $resource)) }}
The autoscaler's target is a share of resources.requests.{{ $resource }}, which is not set.
{{- end }}
{{- end }}
{{- $least := $values.podDisruptionBudget.minAvailable | default 0 | toString }}
{{- $kept := trimSuffix "%" $least | atoi }}
{{- if hasSuffix "%" $least }}{{ $kept = divf (mul $kept $scaling.minReplicas) 100 | ceil }}{{ end }}
{{- if and $values.podDisruptionBudget.enabled (ge (int $kept) (int $scaling.minReplicas)) }}
podDisruptionBudget.minAvailable would let no node drain while the autoscaler is at autoscaling.minReplicas. Lower it, or use maxUnavailable.
{{- end }}
{{- end }}
{{- if and $values.hostPort.enabled (eq (int $values.hostPort.ports.http) (int $values.hostPort.ports.https)) }}
hostPort.ports.http and hostPort.ports.https must differ.
{{- end }}
{{- end }}

{{/* The autoscaler's targets by resource, as percentages of what Caddy's container requests. */}}
{{- define "forecaddie.scalingTargets" -}}
{{- $scaling := .Values.autoscaling }}
{{- dict "cpu" $scaling.targetCPUUtilizationPercentage "memory" $scaling.targetMemoryUtilizationPercentage | include "forecaddie.present" | default "cpu: 80" }}
{{- end }}

{{/* A line for each extra variable, volume, mount or label that would replace one of the chart's own. */}}
{{- define "forecaddie.extraFaults" -}}
{{- $values := .Values }}
{{- range $container := list
  (dict "prefix" "" "values" $values "pod" $values "env" (list "CADDY_ADMIN" "XDG_DATA_HOME" "XDG_CONFIG_HOME") "volumes" (list "run" "data" "token"))
  (dict "prefix" "sidecar." "values" $values.sidecar "pod" $values "env" (list "POD_NAME" "POD_UID"))
  (dict "prefix" "forwarder." "values" $values.forwarder "pod" $values.forwarder "env" (list "AWS_REGION" "AWS_EC2_METADATA_DISABLED") "volumes" (list "aws"))
}}
{{- range .values.extraEnvs }}
{{- if has .name $container.env }}
{{ $container.prefix }}extraEnvs cannot set {{ .name }}, which is the chart's own.
{{- end }}
{{- end }}
{{- $names := list }}
{{- range .pod.extraVolumes }}
{{- $names = append $names .name }}
{{- if has .name ($container.volumes | default list) }}
{{ $container.prefix }}extraVolumes cannot have a volume named {{ .name }}, which is the chart's own.
{{- end }}
{{- end }}
{{- /* This also keeps the sidecar's token out of Caddy's container. */}}
{{- range .values.extraVolumeMounts }}
{{- if not (has .name $names) }}
{{ $container.prefix }}extraVolumeMounts names the volume {{ .name }}, which is not among its pod's extraVolumes.
{{- end }}
{{- end }}
{{- end }}
{{- range $label, $_ := include "forecaddie.selector" (list . "") | fromYaml }}
{{- if hasKey ($values.commonLabels | default dict) $label }}
commonLabels cannot set {{ $label }}, by which the Service and the workloads find their pods.
{{- end }}
{{- end }}
{{- end }}
