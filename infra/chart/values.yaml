# `forecaddie cluster add` prints `cluster`, `aws` and `functions`. You add `image.repository`.

cluster:
  # This installation's name in the fleet.
  name: ""

aws:
  # The stack's region and event bus.
  region: ""
  bus: ""
  # How the forwarder gets its role:
  #   podIdentity  from the EKS Pod Identity agent
  #   webIdentity  with its service-account token (IRSA, or any cluster whose issuer IAM trusts)
  #   instance     by assuming it from the node's instance profile
  #   secret       by assuming it with the key in `credentialsSecret`
  credentials: podIdentity
  # The forwarder's role. podIdentity does not need it.
  roleArn: ""
  # A Secret whose key `credentials` is an AWS credentials file with a default profile.
  credentialsSecret: forecaddie-aws

# The Lambda functions act as the group `forecaddie:<namespace>:functions` on EKS, and elsewhere as the service
# account `forecaddie-functions`.
functions:
  # False when `forecaddie cluster add` has made the service account, and on EKS.
  createServiceAccount: true
  # Also creates its token, in the Secret `forecaddie-functions-token`.
  createToken: false
  # Lets the functions read node addresses, which status needs with a NodePort Service or host ports.
  readNodes: true

# From Kubernetes 1.30: a ValidatingAdmissionPolicy that keeps the functions and the sidecars to their own ConfigMaps,
# and the functions to the Services of Gateways.
admissionPolicy: true

# The forwarder and the sidecar, built from the Dockerfile.
image:
  repository: ""
  # The chart's appVersion by default. A digest goes here too: 0.2.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# For every object of the chart, and for the pods.
commonLabels: {}

caddy:
  image:
    repository: docker.io/library/caddy
    # The sidecar adapts to the release that it finds, and refuses those before 2.11.2: see docs/traffic.md.
    tag: 2.11.9-alpine
    pullPolicy: IfNotPresent
  env: []

# One key of the ConfigMap `forecaddie-options` each; docs/reference.md lists them. acmeEABMacKey goes into a Secret.
options: {}
  # classNames: [caddy]
  # nginxClasses: [nginx]
  # watchNamespaces: [shop, blog]
  # compression: true
  # tracingEndpoint: http://collector.otel:4317

ingressClass:
  # Creates an IngressClass for each of `options.classNames`.
  create: true
  # Also creates one for each of `options.nginxClasses`. Turn it on once ingress-nginx is uninstalled.
  createNginx: false
  # Makes the first class the cluster's default.
  default: false

# Gateway API: see docs/gateway.md. The chart does not install its CRDs.
gateway:
  enabled: false
  # Creates a GatewayClass for each of `options.gatewayClassNames`, or else one named caddy, if the CRD is there.
  createClass: true
  # The ports of Caddy's pods for Gateways. Each port of each Gateway takes one.
  ports: { first: 20000, last: 29999 }
  # For the Service of each Gateway. What is empty here is as in `service`, whose annotations it gets too, except those
  # that name one load balancer, address or certificate. An annotation that is null here is left out.
  service:
    type: ""
    annotations: {}
    labels: {}
    externalTrafficPolicy: ""
    ipFamilies: []
    ipFamilyPolicy: ""
    loadBalancerClass: ""
    loadBalancerSourceRanges: []

service:
  # LoadBalancer by default, and ClusterIP with `hostPort.enabled`.
  type: ""
  annotations: {}
  labels: {}
  # False leaves that port out of the Service.
  enableHttp: true
  enableHttps: true
  httpPort: 80
  httpsPort: 443
  # Caddy's port for each of the two. `https: http` is for a load balancer that ends TLS, and sets `options.tlsOffload`.
  targetPorts: { http: http, https: https }
  nodePorts: {} # http, https
  # Keeps the UDP port after `options.http3` is switched off. Set it to false only in a server-side upgrade: a
  # client-side one removes the HTTPS port too.
  keepUDPPort: true
  # These go into the Service's spec as they are.
  clusterIP: ""
  externalIPs: []
  externalTrafficPolicy: ""
  internalTrafficPolicy: ""
  ipFamilies: []
  ipFamilyPolicy: ""
  loadBalancerClass: ""
  loadBalancerIP: ""
  loadBalancerSourceRanges: []

# Further Services for the same pods, each named forecaddie-<key>. They take the values of `service`, inherit none, and
# have no HTTP/3. Ingress status keeps the addresses of `service`.
extraServices: {}
  # internal:
  #   type: LoadBalancer
  #   annotations: { service.beta.kubernetes.io/aws-load-balancer-scheme: internal }

# Caddy's workload: Deployment or DaemonSet.
kind: Deployment
labels: {}
annotations: {}
# Not used by a DaemonSet, nor with `autoscaling.enabled`.
replicaCount: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of `resources.requests`, which are Caddy's alone. With neither set, the target is 80% of the CPU.
  targetCPUUtilizationPercentage: null
  targetMemoryUtilizationPercentage: null
  behavior: {}
  annotations: {}
# How long a new pod is ready before a rollout goes on: 20 s, or longer behind an NLB with no readiness gate.
minReadySeconds: null
# Serves on the nodes' own ports. The namespace must allow the Pod Security level `privileged`.
hostPort:
  enabled: false
  # 0 leaves a port out.
  ports: { http: 80, https: 443 }

# Caddy's pods. The first three are for Caddy's container.
extraEnvs: []
extraVolumeMounts: []
resources:
  requests: { cpu: 100m, memory: 128Mi }
extraVolumes: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Empty spreads a Deployment's pods over zones and nodes, as far as they allow.
topologySpreadConstraints: []
# A DaemonSet gets none.
podDisruptionBudget:
  enabled: true
  # With neither set, one pod may be unavailable.
  minAvailable: null
  maxUnavailable: null
# For the forwarder too. Caddy and the sidecar share a socket, so they run as one user.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }

shutdown:
  # How long a terminating pod goes on serving while the load balancer drops it. It is raised to 30 s more than a
  # deregistration delay that the Service's annotations set.
  drainSeconds: 90
  # How long its last requests may then take.
  graceSeconds: 30

# Automatic HTTPS keeps its certificates in Secrets. Chart 0.1 kept them on a volume, from which they are imported.
certificates:
  # Mounts that volume, if there is one. Turn it off once `forecaddie status` lists the certificates.
  persist: true
  # The volume's claim, where Helm cannot look up `forecaddie-certificates`, or if it has another name.
  existingClaim: ""
  # That claim's access mode.
  accessMode: ReadWriteOnce
  # Lets the sidecar write Secrets without `admissionPolicy`. Only for those who enforce its rule in another way.
  ownPolicy: false

sidecar:
  # A CPU limit is refused: Caddy waits for the sidecar's answers.
  resources:
    requests: { cpu: 50m, memory: 128Mi }
  extraEnvs: []
  # Of the pod's `extraVolumes`.
  extraVolumeMounts: []

forwarder:
  # Further kinds to forward, for your own reconcilers: see docs/reconcilers.md.
  kinds: []
    # - kind: example.com/v1/Widget
    #   resource: widgets       # the plural, if it is irregular
    #   namespace: shop         # by default, the watched namespaces
    #   labelSelector: team=a
    #   clusterScoped: true     # for a kind that has no namespace
    #   writeStatus: true       # lets the functions patch its status
  resources:
    requests: { cpu: 10m, memory: 96Mi }
  env: []
  # The same as `env`.
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A NetworkPolicy for Caddy's pods, and one for the forwarder.
networkPolicy:
  enabled: false
  # Peers that may reach HTTP, HTTPS and the Gateways. Empty means anyone.
  from: []
  # Peers that may read metrics. Empty means every pod of the cluster.
  metricsFrom: []
  # Egress rules for Caddy's pods, beside DNS and the API server. Empty means anywhere.
  egress: []
  # Egress rules for the forwarder, beside DNS, the API server and AWS: for a proxy, say.
  forwarderEgress: []
  # As in `kubectl get endpointslices kubernetes --namespace default`.
  apiServerPorts: [443, 6443]

federation:
  # Makes this cluster the hub: installs the IngressDNSRecord CRD, and forwards the records.
  hub: false
  # A second hub installation in one cluster leaves the CRD to the first.
  installCRD: true

# For the Prometheus Operator.
podMonitor:
  # Also turns `options.metrics` on, unless you set it.
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with files/dashboard.json, for the sidecar of Grafana's chart to load. One serves every installation.
grafanaDashboard:
  enabled: false
  # Where that sidecar looks. Empty means the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

# The address and ports that the containers listen on. Empty means every address.
bindAddress: ""
ports:
  http: 8080
  https: 8443
  metrics: 9765
  # The sidecar's, on loopback only.
  internal: 9766
  forwarder: 9767
  # Where Caddy asks itself for certificates, on loopback only.
  certificates: 9768
