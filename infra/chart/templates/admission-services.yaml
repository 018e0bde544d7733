{{- include "forecaddie.defaults" . }}
{{- /* RBAC lets the functions write any Service in this namespace. This leaves them only those of Gateways. */}}
{{- if and .Values.gateway.enabled .Values.admissionPolicy }}
{{- $namespace := .Release.Namespace }}
{{- $name := printf "%s.services.forecaddie.io" $namespace }}
{{- $ports := .Values.gateway.ports }}
{{- $type := (include "forecaddie.gatewayService" . | fromJson).type }}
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
      - { apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE, DELETE] }
  matchConditions:
    - name: functions
      expression: >-
        request.userInfo.username == "system:serviceaccount:{{ $namespace }}:forecaddie-functions"
        || (has(request.userInfo.groups) && "forecaddie:{{ $namespace }}:functions" in request.userInfo.groups)
  validations:
    - expression: >-
        [object, oldObject].all(service, service == null || (
          service.metadata.name.startsWith("forecaddie-gateway-")
          && has(service.metadata.labels) && "gateway.networking.k8s.io/gateway-name" in service.metadata.labels))
      reason: Forbidden
      message: The functions may write only the Services of Gateways
    - expression: >-
        object == null || (has(object.spec.selector)
        {{- range $label, $value := include "forecaddie.selector" (list $ "caddy") | fromYaml }}
          && {{ quote $label }} in object.spec.selector && object.spec.selector[{{ quote $label }}] == {{ quote $value }}
        {{- end }})
      reason: Forbidden
      message: A Gateway's Service may select only Caddy's pods
    - expression: >-
        object == null || (has(object.spec.ports) && object.spec.ports.all(port,
          port.protocol == "TCP" && type(port.targetPort) == int
          && port.targetPort >= {{ int $ports.first }} && port.targetPort <= {{ int $ports.last }}))
      reason: Forbidden
      message: A Gateway's Service may lead only to the TCP ports from {{ int $ports.first }} to {{ int $ports.last }}
    - expression: object == null || object.spec.type in ["ClusterIP", {{ quote $type }}]
      reason: Forbidden
      message: A Gateway's Service must be of type {{ list $type "ClusterIP" | uniq | join " or " }}
    {{- range list "externalIPs" "loadBalancerIP" }}
    - expression: >-
        object == null || !has(object.spec.{{ . }})
        || (oldObject != null && has(oldObject.spec.{{ . }}) && oldObject.spec.{{ . }} == object.spec.{{ . }})
      reason: Forbidden
      message: The functions may not set a Service's {{ . }}
    {{- end }}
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
