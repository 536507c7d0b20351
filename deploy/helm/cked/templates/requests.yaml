{{- if .Values.nodeRequests.enabled }}
{{ .Files.Get "files/requests/roles.yaml" }}
{{- /* Deleting the CRD would delete every request, and the CRD is not safe without its policy. */}}
{{ include "cked.kept" (.Files.Get "files/requests/crd.yaml") }}
{{ include "cked.kept" (.Files.Get "files/requests/policy.yaml") }}
{{- end }}
