{{- with include "cked.clusterFile" . }}
# Not a ConfigMap, because URLs and the arguments of hooks may hold credentials.
apiVersion: v1
kind: Secret
metadata:
  name: cked-cluster
  namespace: {{ quote $.Release.Namespace }}
data:
  cluster.yml: {{ b64enc . | quote }}
{{- end }}
