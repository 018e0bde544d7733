{{- include "forecaddie.defaults" . }}
{{- /* RBAC cannot limit `create` by name, nor any verb by a name's start, and a shard's name is a digest. */}}
{{- if include "forecaddie.hasPolicy" . }}
{{- $namespace := .Release.Namespace }}
{{- $name := printf "%s.configmaps.forecaddie.io" $namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ quote $namespace }} }
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE] }
  variables:
    - name: name
      expression: '(request.operation == "DELETE" ? oldObject : object).metadata.name'
    - name: isSidecar
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:forecaddie-sidecar"
    - name: isFunction
      expression: >-
        request.userInfo.username == "system:serviceaccount:{{ $namespace }}:forecaddie-functions"
        || (has(request.userInfo.groups) && "forecaddie:{{ $namespace }}:functions" in request.userInfo.groups)
  validations:
    - expression: '!variables.isSidecar || variables.name.matches("^forecaddie-(loaded|challenges|certificates-[0-9a-f])$")'
      reason: Forbidden
      message: A sidecar may write no ConfigMap but forecaddie-loaded, forecaddie-challenges and its inventory of certificates
    - expression: >-
        !variables.isFunction || variables.name.startsWith("forecaddie-shard-")
        || (request.operation != "DELETE" && variables.name in ["forecaddie-config", "forecaddie-hosts", "forecaddie-probe", "forecaddie-challenge-results"])
      reason: Forbidden
      message: The functions may write only forecaddie-config, forecaddie-hosts, forecaddie-probe, forecaddie-challenge-results and shards, and delete only shards
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
