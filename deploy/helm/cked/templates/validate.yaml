{{- /* What values.schema.json cannot check, or cannot explain. */}}
{{- $image := .Values.image | default dict }}
{{- if not $image.repository }}
{{- fail "image.repository is not set; push an image with `make image IMAGE=registry.example/cked:v1.2.3 PUSH=1`, and pass --set image.repository=registry.example/cked,image.tag=v1.2.3" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" $image.repository }}
{{- fail (printf "image.repository %q ends in a tag or digest; move that to image.tag or image.digest" $image.repository) }}
{{- end }}
{{- if not (or $image.tag $image.digest) }}
{{- fail "image.tag is not set; set it, or image.digest, to what `make image` printed" }}
{{- end }}

{{- if and (gt (int .Values.replicas) 1) (not .Values.outsideEtcd) }}
{{- fail (printf "replicas is %d, but the embedded etcd takes one server; set outsideEtcd=true, or leave replicas out" (int .Values.replicas)) }}
{{- end }}
{{- if and .Values.outsideEtcd .Values.persistence.existingClaim }}
{{- fail "persistence.existingClaim is for the embedded etcd, but outsideEtcd is true; drop one of the two" }}
{{- end }}
{{- if and .Values.cluster .Values.clusterFile }}
{{- fail "cluster and clusterFile both give cluster.yml; drop one of the two" }}
{{- end }}
{{- with regexFind `[{,]"(true|false)":` (toJson .Values.cluster) }}
{{- fail (printf "cluster has the key %s, which is what Helm makes of y, n, yes, no, on or off; put the key in quotes, or use clusterFile" (trimAll "{,:" .)) }}
{{- end }}
{{- if hasKey (.Values.podLabels | default dict) "app.kubernetes.io/name" }}
{{- fail "podLabels sets app.kubernetes.io/name, by which cked knows its own pods; use another label" }}
{{- end }}

{{- if and .Values.nodeRequests.enabled (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail (printf "nodeRequests.enabled needs Kubernetes 1.30 or later for its admission policy, and this is %s; upgrade the cluster, or turn it off" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- range $value := list "podMonitor" "prometheusRule" }}
{{- if and (get $.Values $value).enabled (not ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}
{{- fail (printf "%s.enabled needs the Prometheus Operator's CRDs; install them first, or give `helm template` --api-versions monitoring.coreos.com/v1" $value) }}
{{- end }}
{{- end }}
