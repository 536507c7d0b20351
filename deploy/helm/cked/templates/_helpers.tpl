{{/* Objects have fixed names, because a cluster takes one installation. Helm then refuses a second release. */}}

{{- define "cked.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "cked.replicas" -}}
{{- if kindIs "invalid" .Values.replicas }}{{ ternary 2 1 .Values.outsideEtcd }}{{ else }}{{ int .Values.replicas }}{{ end }}
{{- end }}

{{/* The text of cluster.yml, or nothing. */}}
{{- define "cked.clusterFile" -}}
{{- if .Values.cluster }}{{ toYaml .Values.cluster | printf "%s\n" }}{{ else }}{{ .Values.clusterFile }}{{ end }}
{{- end }}

{{/* The objects in a text of YAML, marked so that Helm never deletes them. */}}
{{- define "cked.kept" -}}
{{- range regexSplit "(?m)^---$" . -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "annotations" (merge (dict "helm.sh/resource-policy" "keep") (.metadata.annotations | default dict)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Binds the ClusterRole .role to cked's account: in the namespace .in, or else everywhere. */}}
{{- define "cked.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .in }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .role }}
  {{- with .in }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .role }}}
subjects:
  - kind: ServiceAccount
    name: cked
    namespace: {{ quote .release.Namespace }}
{{- end }}
