{{- include "forecaddie.defaults" . }}
{{- /* Whoever can create a Secret of the type kubernetes.io/service-account-token gets any account's token in it. */}}
{{- if include "forecaddie.hasPolicy" . }}
{{- $namespace := .Release.Namespace }}
{{- $name := printf "%s.secrets.forecaddie.io" $namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "forecaddie.labels" (list $ "sidecar") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ quote $namespace }} }
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE, DELETE] }
  matchConditions:
    - name: is-sidecar
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:forecaddie-sidecar"
  validations:
    - expression: >-
        [object, oldObject].all(secret, secret == null || (
          secret.metadata.name.startsWith("forecaddie-acme-")
          && has(secret.metadata.labels) && "forecaddie.io/acme" in secret.metadata.labels
          && secret.type in ["kubernetes.io/tls", "Opaque"]))
      reason: Forbidden
      message: A sidecar may write only Secrets that are named forecaddie-acme-*, have the label forecaddie.io/acme, and are of the type kubernetes.io/tls or Opaque
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "forecaddie.labels" (list $ "sidecar") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
