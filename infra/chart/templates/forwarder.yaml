{{- include "forecaddie.defaults" . }}
{{- $forwarder := .Values.forwarder }}
{{- $aws := .Values.aws }}
{{- $kinds := list }}
{{- range include "forecaddie.kinds" . | fromJsonArray }}
{{- $kinds = append $kinds (pick . "kind" "namespace" "labelSelector" | include "forecaddie.present" | fromYaml) }}
{{- end }}
{{- $assumes := has $aws.credentials (list "instance" "secret") }}
{{- if $assumes -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: forecaddie-aws-config
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "forwarder") | nindent 4 }}
data:
  config: |
    [profile forwarder]
    role_arn = {{ $aws.roleArn }}
    role_session_name = forecaddie-forwarder
    {{ ternary "source_profile = default" "credential_source = Ec2InstanceMetadata" (eq $aws.credentials "secret") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecaddie-forwarder
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "forwarder") | nindent 4 }}
spec:
  # A second replica would only send each event twice, and the resync covers a restart.
  replicas: 1
  selector:
    matchLabels: {{- include "forecaddie.selector" (list $ "forwarder") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "forecaddie.labels" (list $ "forwarder" $forwarder.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/aws" (toJson $aws | sha256sum)) (default dict $forwarder.podAnnotations) | include "forecaddie.strings" | nindent 8 }}
    spec:
      serviceAccountName: forecaddie-forwarder
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with merge (pick .Values "imagePullSecrets" "priorityClassName") (pick $forwarder "nodeSelector" "tolerations" "affinity") | include "forecaddie.present" }}{{ nindent 6 . }}{{ end }}
      containers:
        - name: forwarder
          {{- include "forecaddie.image" . | nindent 10 }}
          command: [node, {{ include "forecaddie.smallNode" . }}, /app/dist/forwarder.mjs]
          args:
            - --cluster={{ .Values.cluster.name }}
            - --bus={{ $aws.bus }}
            - --namespace={{ .Release.Namespace }}
            - --health-address={{ include "forecaddie.address" (list . "forwarder") }}
            {{- with include "forecaddie.watchNamespaces" . | fromJsonArray }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- with include "forecaddie.configMapNamespaces" . | fromJsonArray }}
            - --config-map-namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.gateway.enabled }}
            - --gateway-api
            {{- end }}
            {{- with $kinds }}
            - {{ printf "--kinds=%s" (toRawJson .) | toJson }}
            {{- end }}
          env:
            - { name: AWS_REGION, value: {{ $aws.region | quote }} }
            {{- if eq $aws.credentials "webIdentity" }}
            - { name: AWS_ROLE_ARN, value: {{ $aws.roleArn | quote }} }
            - { name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/aws/token }
            {{- else if $assumes }}
            - { name: AWS_PROFILE, value: forwarder }
            - { name: AWS_CONFIG_FILE, value: /var/run/aws/config }
            - { name: AWS_SHARED_CREDENTIALS_FILE, value: /var/run/aws/credentials }
            {{- end }}
            {{- if ne $aws.credentials "instance" }}
            # Missing credentials must be an error, never the node's role.
            - { name: AWS_EC2_METADATA_DISABLED, value: "true" }
            {{- end }}
            {{- with $forwarder.env }}{{ toYaml . | nindent 12 }}{{ end }}
            {{- with $forwarder.extraEnvs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - { name: metrics, containerPort: {{ .Values.ports.forwarder }} }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            initialDelaySeconds: 10
            {{- include "forecaddie.liveness" . | nindent 12 }}
          resources: {{- toYaml $forwarder.resources | nindent 12 }}
          {{- include "forecaddie.securityContext" list | nindent 10 }}
      {{- $awsFiles := ne $aws.credentials "podIdentity" }}
      {{- if or $awsFiles $forwarder.extraVolumeMounts }}
          volumeMounts:
            {{- if $awsFiles }}
            - { name: aws, mountPath: /var/run/aws, readOnly: true }
            {{- end }}
            {{- with $forwarder.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      {{- end }}
      {{- if or $awsFiles $forwarder.extraVolumes }}
      volumes:
        {{- if $awsFiles }}
        - name: aws
          projected:
            sources:
              {{- if $assumes }}
              - configMap: { name: forecaddie-aws-config }
              {{- else }}
              - serviceAccountToken: { path: token, audience: sts.amazonaws.com, expirationSeconds: 3600 }
              {{- end }}
              {{- if eq $aws.credentials "secret" }}
              - secret: { name: {{ $aws.credentialsSecret | quote }}, items: [{ key: credentials, path: credentials }] }
              {{- end }}
        {{- end }}
        {{- with $forwarder.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
