{{- if not (or .Values.outsideEtcd .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cked-state
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/resource-policy: keep # it may be the only record of what cked did to the Nodes
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" .Values.persistence.storageClass }}
  storageClassName: {{ quote .Values.persistence.storageClass }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}
