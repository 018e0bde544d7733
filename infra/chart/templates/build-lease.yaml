{{- include "forecaddie.defaults" . }}
# reconcile-config's large builds take turns under this Lease. The chart creates it, so that the functions need no right to create Leases.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: forecaddie-build
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "forecaddie.labels" (list $ "functions") | nindent 4 }}
