# `forecaddie cluster add` prints `cluster`, `aws` and `functions`.

cluster:
  # This installation's name in the fleet.
  name: ""

aws:
  # The region and the event bus of the stack.
  region: ""
  bus: ""

# The identity of the Lambda functions in this cluster: the group `forecaddie:<namespace>:functions` on EKS, and the
# service account `forecaddie-functions` elsewhere.
functions:
  createServiceAccount: true
  # Lets the functions read node addresses, which the status of a NodePort Service needs.
  readNodes: true

# One key of the ConfigMap `forecaddie-options` each. docs/reference.md lists them.
options: {}
  # classNames: [caddy]
  # watchNamespaces: [shop, blog]

ingressClass:
  # Creates an IngressClass for each of `options.classNames`.
  create: true
  # Makes the first of them the cluster's default.
  default: false

service:
  type: LoadBalancer
  annotations: {}
  labels: {}
  httpPort: 80
  httpsPort: 443

forwarder:
  # Further kinds to forward, for your own reconcilers: see docs/reconcilers.md.
  kinds: []
    # - kind: example.com/v1/Widget
    #   resource: widgets       # the plural, if it is irregular
    #   namespace: shop         # optional
    #   labelSelector: team=a   # optional
    #   clusterScoped: false    # true for a kind that has no namespace
    #   writeStatus: true       # lets the functions patch its status

federation:
  # Makes this cluster the hub: installs the IngressDNSRecord CRD, and forwards the records.
  hub: false
  # A second hub installation in one cluster leaves the CRD to the first.
  installCRD: true

# The address and ports that the containers listen on. Empty means every address.
bindAddress: ""
ports:
  http: 8080
  https: 8443
  forwarder: 9766
