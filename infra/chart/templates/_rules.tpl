{{/*
The RBAC rules of each part. `watched` applies in the watched namespaces, `own` in the installation's namespace, and
`cluster` to objects that have no namespace. `named` applies wherever an Ingress or an option may name a ConfigMap.
*/}}
{{- define "forecaddie.rules" -}}
forwarder:
  watched:
    - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch] }
    - { apiGroups: [""], resources: [services], verbs: [list, watch] }
  own:
    - { apiGroups: [""], resources: [services], verbs: [list, watch] }
    - { apiGroups: [""], resources: [configmaps], resourceNames: [forecaddie-options, forecaddie-probe, forecaddie-challenges], verbs: [list, watch] }
  named:
    - { apiGroups: [""], resources: [configmaps], verbs: [list, watch] }
  cluster:
    - { apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch] }

sidecar:
  watched:
    - { apiGroups: [""], resources: [secrets], verbs: [get, list, watch] }
    - { apiGroups: [""], resources: [services], verbs: [list, watch] }
    - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
    - { apiGroups: [""], resources: [events], verbs: [list, create, update, delete] }
  own:
    - { apiGroups: [""], resources: [secrets], verbs: [get, list, watch] }
    - { apiGroups: [""], resources: [services], verbs: [list, watch] }
    - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
    - { apiGroups: [""], resources: [events], verbs: [list, create, update, delete] }
    - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch] }
    - { apiGroups: [""], resources: [configmaps], resourceNames: [forecaddie-loaded, forecaddie-challenges], verbs: [update] }
    - apiGroups: [""]
      resources: [configmaps]
      resourceNames: [{{ range until 16 }}{{ if . }}, {{ end }}forecaddie-certificates-{{ printf "%x" . }}{{ end }}]
      verbs: [update, delete]
    - { apiGroups: [""], resources: [configmaps], verbs: [create] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update] }
    {{- if or (include "forecaddie.hasPolicy" .) (and .Values.certificates.ownPolicy (include "forecaddie.acme" .)) }}
    # For automatic HTTPS. Without admission.yaml or its like, this would reach other Secrets, and accounts' tokens.
    - { apiGroups: [""], resources: [secrets], verbs: [create, update, delete] }
    {{- end }}

functions:
  watched:
    - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list] }
    - { apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch] }
    - { apiGroups: [""], resources: [services], verbs: [get, list] }
    # For `forecaddie routes` and `explain`, which count a backend's ready pods.
    - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
    - { apiGroups: [""], resources: [events], verbs: [list, create, update, delete] }
  own:
    - { apiGroups: [""], resources: [events], verbs: [list, create, update, delete] }
    - { apiGroups: [""], resources: [services], resourceNames: [forecaddie], verbs: [get] }
    # Shards are named by their digests, so no name can be given here. admission.yaml narrows this.
    - { apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [forecaddie-build, forecaddie-status], verbs: [get, update] }
    - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
    - { apiGroups: [""], resources: [pods], verbs: [list] }
    - { apiGroups: [apps], resources: [deployments], resourceNames: [forecaddie, forecaddie-forwarder], verbs: [get] }
    - { apiGroups: [apps], resources: [daemonsets], resourceNames: [forecaddie], verbs: [get] }
  named:
    - { apiGroups: [""], resources: [configmaps], verbs: [get] }
  cluster:
    - { apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list] }
    {{- if .Values.functions.readNodes }}
    - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
    {{- end }}
{{- end }}

{{/* The further rules for Gateway API. */}}
{{- define "forecaddie.gatewayRules" -}}
{{- $group := "apiGroups: [gateway.networking.k8s.io]" }}
{{- $kinds := "gateways, listenersets, httproutes, grpcroutes, referencegrants, backendtlspolicies" }}
forwarder:
  watched:
    - { {{ $group }}, resources: [{{ $kinds }}], verbs: [list, watch] }
  own:
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch] }
  cluster:
    - { {{ $group }}, resources: [gatewayclasses], verbs: [list, watch] }
    - { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }

functions:
  watched:
    - { {{ $group }}, resources: [{{ $kinds }}], verbs: [get, list] }
    - {{ $group }}
      resources: [gateways/status, listenersets/status, httproutes/status, grpcroutes/status, backendtlspolicies/status]
      verbs: [patch]
  own:
    # Each Gateway has a Service, so no name can be given here. admission-services.yaml narrows this.
    - { apiGroups: [""], resources: [services], verbs: [get, list, create, update, delete] }
  cluster:
    - { {{ $group }}, resources: [gatewayclasses], verbs: [get, list] }
    - { {{ $group }}, resources: [gatewayclasses/status], verbs: [patch] }
    - { apiGroups: [""], resources: [namespaces], verbs: [get, list] }
{{- end }}

{{/* Takes (list $ part). Gives its rules by namespace, as JSON; "" is the whole cluster. */}}
{{- define "forecaddie.rulesByNamespace" -}}
{{- $ := index . 0 }}
{{- $part := index . 1 }}
{{- $rules := get (include "forecaddie.rules" $ | fromYaml) $part }}
{{- if $.Values.gateway.enabled }}
{{- range $where, $further := get (include "forecaddie.gatewayRules" $ | fromYaml) $part | default dict }}
{{- $_ := set $rules $where (concat (get $rules $where) $further) }}
{{- end }}
{{- end }}
{{- $watched := include "forecaddie.watchNamespaces" $ | fromJsonArray | default (list "") }}
{{- $grants := list (list (list $.Release.Namespace) $rules.own) (list (list "") ($rules.cluster | default list)) (list $watched $rules.watched) }}
{{- $named := include "forecaddie.configMapNamespaces" $ | fromJsonArray | default (list "") }}
{{- $grants = append $grants (list $named ($rules.named | default list)) }}
{{- $importFrom := include "forecaddie.listOption" (list $ "acmeImportFrom") | fromJsonArray }}
{{- if and (eq $part "sidecar") (not (has "" $watched)) }}
{{- $grants = append $grants (list $importFrom (list (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "list")))) }}
{{- end }}
{{- range $kind := ternary list (include "forecaddie.kinds" $ | fromJsonArray) (eq $part "sidecar") }}
{{- $verbs := ternary (list "list" "watch") (list "get" "list") (eq $part "forwarder") }}
{{- $granted := list (dict "apiGroups" (list $kind.group) "resources" (list $kind.resource) "verbs" $verbs) }}
{{- if and $kind.writeStatus (eq $part "functions") }}
{{- $granted = append $granted (dict "apiGroups" (list $kind.group) "resources" (list (printf "%s/status" $kind.resource)) "verbs" (list "patch")) }}
{{- end }}
{{- $grants = append $grants (list (list $kind.namespace) $granted) }}
{{- /* A reconciler's Events go beside its objects, or into `default` if those have no namespace. */}}
{{- $eventsIn := $kind.namespace | default "default" }}
{{- if and (eq $part "functions") (not (has "" $watched)) (not (has $eventsIn $watched)) }}
{{- $events := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "list" "create" "update" "delete") }}
{{- $grants = append $grants (list (list $eventsIn) (list $events)) }}
{{- end }}
{{- end }}
{{- $byNamespace := dict }}
{{- range $grant := $grants }}
{{- range $namespace := first $grant }}
{{- $_ := set $byNamespace $namespace (concat (get $byNamespace $namespace | default list) (last $grant) | uniq) }}
{{- end }}
{{- end }}
{{- toJson $byNamespace }}
{{- end }}
