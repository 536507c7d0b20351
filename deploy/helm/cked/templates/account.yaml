apiVersion: v1
kind: ServiceAccount
metadata:
  name: cked
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
{{ include "cked.binding" (dict "role" "cked" "release" .Release) }}
