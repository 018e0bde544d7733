{{- $forwarder := .Values.forwarder }}
{{- $kinds := list }}
{{- range include "forecaddie.kinds" . | fromJsonArray }}
{{- $kinds = append $kinds (pick . "kind" "namespace" "labelSelector") }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecaddie-forwarder
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "forwarder") | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "forecaddie.selector" (list $ "forwarder") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "forecaddie.labels" (list $ "forwarder") | nindent 8 }}
    spec:
      serviceAccountName: forecaddie-forwarder
      automountServiceAccountToken: true
      containers:
        - name: forwarder
          image: forecaddie
          command: [node, /app/dist/forwarder.mjs]
          args:
            - --cluster={{ .Values.cluster.name }}
            - --bus={{ .Values.aws.bus }}
            - --namespace={{ .Release.Namespace }}
            - --health-address={{ .Values.bindAddress }}:{{ .Values.ports.forwarder }}
            {{- with include "forecaddie.watchNamespaces" . | fromJsonArray }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- with $kinds }}
            - {{ printf "--kinds=%s" (toRawJson .) | toJson }}
            {{- end }}
          env:
            - { name: AWS_REGION, value: {{ .Values.aws.region | quote }} }
          ports:
            - { name: metrics, containerPort: {{ .Values.ports.forwarder }} }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
