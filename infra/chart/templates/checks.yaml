{{- /* Checks that the values schema cannot express, or cannot explain with a remedy. Every fault is reported at once. */}}
{{- include "forecaddie.defaults" . }}
{{- $values := .Values }}
{{- $old := $values.ingressController | default dict }}
{{- $account := $values.serviceAccount | default dict }}
{{- $options := include "forecaddie.options" . | fromJson }}
{{- $budget := $values.podDisruptionBudget }}
{{- $senders := include "forecaddie.proxySenders" . }}
{{- $on := dict }}
{{- range list "proxyProtocol" "assumeHttps" "tlsOffload" "http3" "statusFromNodes" }}{{ $_ := set $on . (include "forecaddie.flagOption" (list $ .)) }}{{ end }}
{{- $writesStatus := or (not (hasKey $options "updateStatus")) (include "forecaddie.flagOption" (list . "updateStatus")) }}
{{- $httpsTarget := include "forecaddie.targetPort" (list . "https") }}
{{- $podPorts := omit $values.ports "forwarder" }}
{{- $ports := values $podPorts | toStrings }}
{{- $lines := print (include "forecaddie.optionFaults" $values.options) (include "forecaddie.optionFaults" $old.config) }}
{{- range list "workload" "extra" "nlb" "gateway" }}{{ $lines = print $lines (include (printf "forecaddie.%sFaults" .) $) }}{{ end }}
{{- $faults := splitList "\n" $lines | compact }}
{{- range list
  (list (not (and $values.cluster.name $values.aws.bus $values.aws.region))
    "cluster.name, aws.bus and aws.region are required. `forecaddie cluster add` prints them.")
  (list (not $values.image.repository)
    "image.repository is required: build the Dockerfile, and push it where your nodes can pull it (docs/deploying.md).")
  (list (and (ne $values.aws.credentials "podIdentity") (not $values.aws.roleArn))
    "aws.roleArn is required unless aws.credentials is podIdentity. `forecaddie cluster add` prints it.")
  (list (and $on.proxyProtocol (not $senders))
    "options.proxyProtocol needs options.proxyProtocolFrom (or options.trustedProxies): name the load balancer's subnets, as in --set 'options.proxyProtocolFrom={10.0.0.0/24,10.0.1.0/24}'. Whoever may send a PROXY header can claim any client's address.")
  (list (or (ne (include "forecaddie.targetPort" (list . "http")) "http") (not (has $httpsTarget (list "http" "https"))))
    "service.targetPorts.http must be http, and service.targetPorts.https either https or http. Caddy redirects to HTTPS on its HTTP port, and has no other.")
  (list (and (or $on.tlsOffload (eq $httpsTarget "http")) (not (or $on.proxyProtocol $options.trustedProxies $on.assumeHttps)))
    "Behind a load balancer that ends TLS, redirects to HTTPS would loop. Set options.proxyProtocol, as values-nlb.yaml does, or options.trustedProxies for one that sends X-Forwarded-Proto.")
  (list (and $on.tlsOffload $on.proxyProtocol $on.assumeHttps)
    "options.assumeHttps would count plain HTTP as HTTPS, and is not needed: the PROXY protocol tells them apart.")
  (list (and (or $on.tlsOffload (eq $httpsTarget "http")) (or $on.http3 (include "forecaddie.acme" .)))
    "A load balancer that ends TLS rules out options.http3 and automatic HTTPS (options.email or options.acmeCA): no client shakes hands with Caddy.")
  (list (and (include "forecaddie.acme" .) (not (include "forecaddie.hasPolicy" .)) (not $values.certificates.ownPolicy))
    "Automatic HTTPS (options.email or options.acmeCA) has the sidecar write Secrets, which is safe only under the chart's admission policy. That needs Kubernetes 1.30 and admissionPolicy: true. If you enforce the same rule in another way (docs/security.md), set certificates.ownPolicy.")
  (list (and $on.statusFromNodes $writesStatus (not $values.functions.readNodes) (not $options.statusAddresses))
    "With host ports, Ingress status lists nodes' addresses. Set functions.readNodes, or name the addresses in options.statusAddresses.")
  (list (ne (len $ports) (len (uniq $ports)))
    (printf "Two of the `ports` of Caddy's pod have the same number: %s." (toJson $podPorts | replace "\"" "")))
  (list (or (include "forecaddie.notText" $values.image.tag) (include "forecaddie.notText" $values.caddy.image.tag))
    "image.tag and caddy.image.tag must be in quotes: as a number, 1.10 is 1.1.")
  (list (dig "limits" "cpu" "" ($values.sidecar.resources | default dict))
    "sidecar.resources.limits.cpu is refused: Caddy waits for the sidecar's answers, so throttling it stalls requests. Raise its CPU request instead.")
  (list (and $budget.minAvailable $budget.maxUnavailable)
    "podDisruptionBudget takes minAvailable or maxUnavailable, not both.")
  (list (and $options.acmeEABMacKey $options.acmeEABSecret)
    "options.acmeEABMacKey and options.acmeEABSecret both give the ACME key: keep one.")
  (list (regexMatch "(^|/)caddy/ingress$" $values.image.repository)
    "image.repository is caddyserver/ingress's image. Set it to your build of Forecaddie's Dockerfile, and remove image.tag; Caddy's own image is caddy.image.")
  (list $values.minikube
    "minikube is replaced by service.type: NodePort, or by `minikube tunnel`.")
  (list (or $values.nameOverride $values.fullnameOverride)
    "nameOverride and fullnameOverride are replaced by --namespace: names are fixed, and each installation has its own namespace.")
  (list $old.leaseId
    "ingressController.leaseId is replaced by cluster.name: there is no leader election.")
  (list (or (eq (toString (dig "rbac" "create" true $old)) "false") (eq (toString $account.create) "false") $account.name)
    "serviceAccount.name, serviceAccount.create and ingressController.rbac.create are replaced by a fixed account for each part: forecaddie-forwarder and forecaddie-sidecar. options.watchNamespaces narrows their roles.")
  (list $account.annotations
    "serviceAccount.annotations is replaced by forwarder.serviceAccountAnnotations, and by aws.roleArn for an IAM role. Caddy has no identity.")
  (list $values.securityContext
    "securityContext is replaced by podSecurityContext: the containers always meet the restricted Pod Security level.")
  (list (or $options.onDemandRateLimitInterval $options.onDemandRateLimitBurst)
    "onDemandRateLimitInterval and onDemandRateLimitBurst are replaced by options.onDemandAsk: Caddy no longer has them.")
}}
{{- if first . }}{{ $faults = append $faults (last .) }}{{ end }}
{{- end }}
{{- with $faults }}{{ fail (printf "\n- %s" (join "\n- " .)) }}{{ end }}
