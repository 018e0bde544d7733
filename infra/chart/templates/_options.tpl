{{/* Every option as JSON: what other values imply, then caddyserver/ingress's spellings, then `options`. */}}
{{- define "forecaddie.options" -}}
{{- $options := dict "configFormats" (list 1 2) "publicHttpPort" .Values.service.httpPort "publicHttpsPort" .Values.service.httpsPort }}
{{- if include "forecaddie.reachedOnNodes" . }}
{{- $ports := .Values.hostPort.ports }}
{{- $options = merge (dict "publicHttpPort" ($ports.http | default 80) "publicHttpsPort" ($ports.https | default 443) "statusFromNodes" true) $options }}
{{- end }}
{{- if eq (include "forecaddie.targetPort" (list . "https")) "http" }}{{ $_ := set $options "tlsOffload" true }}{{ end }}
{{- if .Values.podMonitor.enabled }}{{ $_ := set $options "metrics" true }}{{ end }}
{{- $old := .Values.ingressController | default dict }}
{{- range $name, $value := merge (dict "classNames" $old.className "classRequired" $old.classNameRequired "watchNamespaces" $old.watchNamespace) ($old.config | default dict) }}
{{- if $value }}{{ $_ := set $options (include "forecaddie.optionName" $name) $value }}{{ end }}
{{- end }}
{{- if $old.verbose }}{{ $_ := set $options "debug" true }}{{ end }}
{{- range $name, $value := .Values.options }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $options (include "forecaddie.optionName" $name) $value }}{{ end }}
{{- end }}
{{- toJson $options }}
{{- end }}

{{/* The options that hold names or other text, in which digits can be valid. */}}
{{- define "forecaddie.textOptions" -}}
classNames nginxClasses nginxLegacyClass watchNamespaces statusNamespaces statusAddresses confirmSelection waivedAnnotations underscoreHeaders requestHeaders requestHeadersFrom responseHeaders responseHeadersFrom hideHeaders sharedConfigMaps sharedSecrets sharedHosts hostOwners defaultCertificate acmeEABKeyId acmeEABMacKey acmeEABSecret acmeImportFrom dnsZoneIds dnsDomains dnsOwnerId dnsTxtPrefix dnsTxtSuffix dnsTxtWildcard tracingServiceName blockUserAgents blockReferers accessLogSkip accessLogFields gatewayClassNames gatewayAnnotations gatewayClassNames gatewayAnnotations
{{- end }}

{{/*
Takes a key of `options`. The functions ignore its letter case, "-", "_" and ".", so the chart must too. Gives the
usual spelling of an option that the chart reads or sets, and any other key as it is.
*/}}
{{- define "forecaddie.optionName" -}}
{{- $name := . }}
{{- $plain := regexReplaceAll "[-_.]" (lower .) "" }}
{{- $others := "configFormats publicHttpPort publicHttpsPort classRequired updateStatus metrics debug email acmeCA http3 proxyProtocol gatewayProxyProtocol proxyProtocolFrom trustedProxies assumeHttps tlsOffload statusFromNodes tracingEndpoint tracingProtocol tracingSampleRatio tracingParentBased" }}
{{- range splitList " " (cat (include "forecaddie.textOptions" .) $others) }}
{{- if eq (lower .) $plain }}{{ $name = . }}{{ end }}
{{- end }}
{{- $name }}
{{- end }}

{{/*
Takes a value. Not empty if YAML read it, or an item in it, as a number or a truth value. What was typed is then lost
before the chart sees it: 012345678901 has lost its zero, 0123 is 83, and `no` is false. A whole number from --set is
exact.
*/}}
{{- define "forecaddie.notText" -}}
{{- if has (kindOf .) (list "float64" "bool") }}yes
{{- else if has (kindOf .) (list "slice" "map") }}{{ range . }}{{ include "forecaddie.notText" . }}{{ end }}
{{- end }}
{{- end }}

{{/* Takes a map of options. Gives an error line for each that YAML has changed, or that is misplaced. */}}
{{- define "forecaddie.optionFaults" -}}
{{- $keys := dict }}
{{- range $key, $value := . }}
{{- $name := include "forecaddie.optionName" $key }}
{{- $isText := has $name (include "forecaddie.textOptions" . | splitList " ") }}
{{- $isList := and (kindIs "slice" $value) (ne $name "configFormats") }}
{{- if and (or $isText $isList) (include "forecaddie.notText" $value) }}
The option {{ $key }} has a value that YAML read as a number or a truth value, which changes names such as 007 or no. Put it in quotes.
{{- end }}
{{- if and (regexMatch "mac.?key|hmac" (lower $key)) (ne $name "acmeEABMacKey") }}
The option {{ $key }} would put a key into a ConfigMap. Write acmeEABMacKey.
{{- end }}
{{- if not (kindIs "invalid" $value) }}
{{- with get $keys $name }}
The options {{ . }} and {{ $key }} are the same option: keep one.
{{- end }}
{{- $_ := set $keys $name $key }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ name). Gives an option that is a list, or text with commas or spaces, as a JSON list in lower case. */}}
{{- define "forecaddie.listOption" -}}
{{- $value := get (include "forecaddie.options" (index . 0) | fromJson) (index . 1) }}
{{- $items := list }}
{{- range ternary $value (list $value) (kindIs "slice" $value) }}
{{- $text := regexReplaceAll "(^|\\s)#.*" (ternary . (toJson .) (kindIs "string" .)) "" }}
{{- $items = concat $items (regexFindAll "[^\\s\\p{Z}\\x{FEFF},\\[\\]\"']+" (lower $text) -1) }}
{{- end }}
{{- without (uniq $items) "-" | toJson }}
{{- end }}

{{/* Takes (list $ name). Not empty if the option is on, in any spelling that the functions take. */}}
{{- define "forecaddie.flagOption" -}}
{{- $value := get (include "forecaddie.options" (index . 0) | fromJson) (index . 1) }}
{{- if has (toString $value | trim | lower) (list "true" "1" "yes" "on" "y" "enabled") }}on{{ end }}
{{- end }}

{{- define "forecaddie.watchNamespaces" -}}
{{ include "forecaddie.listOption" (list . "watchNamespaces") }}
{{- end }}

{{/* The namespaces in which an Ingress or an option may name a ConfigMap, as a JSON list. Empty means all. */}}
{{- define "forecaddie.configMapNamespaces" -}}
{{- $namespaces := include "forecaddie.watchNamespaces" . | fromJsonArray }}
{{- if $namespaces }}
{{- range $option := list "sharedConfigMaps" "requestHeadersFrom" "responseHeadersFrom" }}
{{- range include "forecaddie.listOption" (list $ $option) | fromJsonArray }}
{{- if contains "/" . }}{{ $namespaces = append $namespaces (splitList "/" . | first) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- uniq $namespaces | toJson }}
{{- end }}

{{/* The addresses that may send a PROXY header, with commas between them. */}}
{{- define "forecaddie.proxySenders" -}}
{{- $named := include "forecaddie.listOption" (list . "proxyProtocolFrom") | fromJsonArray }}
{{- $named | default (include "forecaddie.listOption" (list . "trustedProxies") | fromJsonArray) | join "," }}
{{- end }}

{{/* Not empty if automatic HTTPS is on. */}}
{{- define "forecaddie.acme" -}}
{{- $options := include "forecaddie.options" . | fromJson }}
{{- printf "%v%v" ($options.email | default "") ($options.acmeCA | default "") | trim }}
{{- end }}

{{/* The claim on which chart 0.1 kept ACME certificates, if there is one. The sidecar imports them from it. */}}
{{- define "forecaddie.claim" -}}
{{- if and (include "forecaddie.acme" .) .Values.certificates.persist }}
{{- $made := (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "forecaddie-certificates").metadata | default dict }}
{{- .Values.certificates.existingClaim | default (ternary "" $made.name (not (empty $made.deletionTimestamp))) | default "" }}
{{- end }}
{{- end }}
