{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cked
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.podMonitor.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: cked}
  podMetricsEndpoints:
    - port: http
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cked
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.prometheusRule.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- .Files.Get "files/monitoring/alerts.yml" | nindent 2 }}
{{- end }}
