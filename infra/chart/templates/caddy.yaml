{{- include "forecaddie.defaults" . }}
{{- $claim := include "forecaddie.claim" . }}
{{- $drain := include "forecaddie.drainSeconds" . | int }}
{{- $deployment := eq .Values.kind "Deployment" }}
{{- $replicas := include "forecaddie.replicas" . }}
{{- $minReady := include "forecaddie.minReadySeconds" . | int }}
{{- $hostPorts := ternary .Values.hostPort.ports dict .Values.hostPort.enabled }}
{{- $caddyImage := printf "%s:%v" .Values.caddy.image.repository .Values.caddy.image.tag | quote }}
{{- $annotations := deepCopy (.Values.annotations | default dict) }}
{{- if not $replicas }}{{ $_ := set $annotations "forecaddie.io/replicas" "autoscaled" }}{{ end -}}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: forecaddie
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "caddy" .Values.labels) | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- include "forecaddie.strings" . | nindent 4 }}
  {{- end }}
spec:
  {{- if $deployment }}
  {{- with $replicas }}
  replicas: {{ . }}
  {{- end }}
  progressDeadlineSeconds: {{ add $minReady 600 }}
  {{- end }}
  minReadySeconds: {{ $minReady }}
  {{ ternary "strategy" "updateStrategy" $deployment }}:
    type: RollingUpdate
    rollingUpdate: {{- include "forecaddie.rollingUpdate" . | nindent 6 }}
  selector:
    matchLabels: {{- include "forecaddie.selector" (list $ "caddy") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "forecaddie.labels" (list $ "caddy" .Values.podLabels) | nindent 8 }}
      annotations:
        {{- $own := dict "kubectl.kubernetes.io/default-container" "caddy" }}
        {{- merge $own (default dict .Values.podAnnotations) | include "forecaddie.strings" | nindent 8 }}
    spec:
      serviceAccountName: forecaddie-sidecar
      # The token is mounted below, in the sidecar alone.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $drain .Values.shutdown.graceSeconds }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" | include "forecaddie.present" }}{{ nindent 6 . }}{{ end }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml .Values.topologySpreadConstraints | nindent 8 }}
      {{- else if $deployment }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "forecaddie.selector" (list $ "caddy") | nindent 14 }}
        {{- end }}
      {{- end }}
      initContainers:
        # It starts before Caddy and stops after it. It has no readiness probe, so that its faults do not unready the pod.
        - name: sidecar
          restartPolicy: Always
          {{- include "forecaddie.image" . | nindent 10 }}
          command: [node, /app/dist/sidecar.mjs]
          args:
            - --namespace={{ .Release.Namespace }}
            - --pod-name=$(POD_NAME)
            - --pod-uid=$(POD_UID)
            - --run-dir=/run/forecaddie
            - --import-dir=/data
            - --token-dir=/var/run/secrets/kubernetes.io/serviceaccount
            - --http-address={{ include "forecaddie.address" (list . "http") }}
            - --https-address={{ include "forecaddie.address" (list . "https") }}
            - --metrics-address={{ include "forecaddie.address" (list . "metrics") }}
            - --internal-address=127.0.0.1:{{ .Values.ports.internal }}
            - --certificates-address=127.0.0.1:{{ .Values.ports.certificates }}
            {{- with include "forecaddie.watchNamespaces" . | fromJsonArray }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_UID, valueFrom: { fieldRef: { fieldPath: metadata.uid } } }
            {{- with .Values.sidecar.extraEnvs }}{{ toYaml . | nindent 12 }}{{ end }}
          # Only a frozen supervisor fails it. A worker that hangs or keeps dying does not.
          # It closes its output first. If its `sleep` froze with that open, containerd would wait two minutes for it.
          livenessProbe:
            exec: { command: [sh, -c, "exec >/dev/null 2>&1; : >/run/forecaddie/alive; sleep 1; test -s /run/forecaddie/alive"] }
            initialDelaySeconds: 10
            {{- include "forecaddie.liveness" . | nindent 12 }}
          resources: {{- toYaml .Values.sidecar.resources | nindent 12 }}
          {{- include "forecaddie.securityContext" list | nindent 10 }}
          volumeMounts:
            - { name: run, mountPath: /run/forecaddie }
            - { name: data, mountPath: /data, readOnly: true }
            - { name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
            {{- with .Values.sidecar.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      containers:
        - name: caddy
          image: {{ $caddyImage }}
          imagePullPolicy: {{ .Values.caddy.image.pullPolicy }}
          command: [caddy, run]
          env:
            - { name: CADDY_ADMIN, value: unix//run/forecaddie/admin.sock }
            - { name: XDG_DATA_HOME, value: /data }
            - { name: XDG_CONFIG_HOME, value: /data }
            {{- with include "forecaddie.tracingEnv" . | trim }}{{ nindent 12 . }}{{ end }}
            {{- with .Values.caddy.env }}{{ toYaml . | nindent 12 }}{{ end }}
            {{- with .Values.extraEnvs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            {{- range $name := list "http" "https" }}
            - name: {{ $name }}
              containerPort: {{ get $.Values.ports $name }}
              {{- with get $hostPorts $name }}
              hostPort: {{ . }}
              {{- end }}
            {{- end }}
            - { name: metrics, containerPort: {{ .Values.ports.metrics }} }
          # Nothing listens until a config is loaded. The liveness probe waits for that, for up to 15 minutes.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 900
            terminationGracePeriodSeconds: 1
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            {{- include "forecaddie.liveness" . | nindent 12 }}
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, {{ $drain | quote }}] }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- /* The official binary carries this capability, and does not start without it. */}}
          {{- include "forecaddie.securityContext" (list "NET_BIND_SERVICE") | nindent 10 }}
          volumeMounts:
            - { name: run, mountPath: /run/forecaddie }
            - { name: data, mountPath: /data }
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
        {{- if and $hostPorts.https (include "forecaddie.flagOption" (list . "http3")) }}
        # This container only declares the UDP host port, which then leads to Caddy in the same pod. A client-side
        # upgrade tells one container's ports apart by number alone, and would turn Caddy's HTTPS port into this one.
        - name: http3-port
          image: {{ $caddyImage }}
          imagePullPolicy: {{ .Values.caddy.image.pullPolicy }}
          command: [sh, -c, "trap 'exit 0' TERM; while sleep 1; do :; done"]
          ports:
            - { name: http3, protocol: UDP, containerPort: {{ .Values.ports.https }}, hostPort: {{ $hostPorts.https }} }
          resources:
            requests: { cpu: 1m, memory: 4Mi }
            limits: { memory: 32Mi }
          {{- include "forecaddie.securityContext" list | nindent 10 }}
        {{- end }}
      volumes:
        - name: run
          emptyDir: { medium: Memory }
        - name: data
          {{- if $claim }}
          persistentVolumeClaim: { claimName: {{ $claim | quote }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: token
          projected:
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 3607 }
              - configMap: { name: kube-root-ca.crt, items: [{ key: ca.crt, path: ca.crt }] }
              - downwardAPI: { items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }] }
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
