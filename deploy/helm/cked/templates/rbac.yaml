{{ .Files.Get "files/rbac.yaml" }}
{{- if .Values.rbac.surge }}
---
{{ .Files.Get "files/rbac-surge.yaml" }}
---
{{ include "cked.binding" (dict "role" "cked-surge" "release" .Release) }}
{{- end }}
{{- with .Values.rbac.unprotectedNamespaces }}
---
{{ $.Files.Get "files/rbac-unprotected.yaml" }}
{{- range . }}
---
{{ include "cked.binding" (dict "role" "cked-unprotected" "release" $.Release "in" .) }}
{{- end }}
{{- end }}
