{{- $embedded := not .Values.outsideEtcd }}
{{- $clusterFile := include "cked.clusterFile" . }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if not .Values.podMonitor.enabled }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "10180") }}
{{- end }}
{{- if not $embedded }}
{{- /* A replica leaves its node after the pods whose drain it runs. */}}
{{- $annotations = merge $annotations (dict "cked/drain-order" "1000") }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cked
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ include "cked.replicas" . }}
  {{- if $embedded }}
  strategy: {type: Recreate} # the embedded etcd takes one server at a time
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: cked}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cked
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: cked
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}{{ toYaml (dict $field .) | nindent 6 }}{{ end }}
      {{- end }}
      {{- if not (or $embedded .Values.affinity) }}
      affinity:
        podAntiAffinity:
          # A required one could leave a replica nowhere to go, and so close the capacity gate.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cked}
      {{- end }}
      containers:
        - name: cked
          image: {{ include "cked.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - --http=:10180
            - --logformat=json
            {{- if $clusterFile }}
            - --cluster-file=/etc/cked-cluster/cluster.yml
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if or $embedded .Values.extraEnv }}
          env:
            {{- if $embedded }}
            # cked closes this folder to others, which it could not do to the volume's root.
            - {name: CKED_DATA_DIR, value: /var/lib/cked/state}
            # cked drains no node that holds its only state.
            - name: CKED_STATE_NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 10180}
          # Not /health: a restart would not bring an outside etcd back.
          livenessProbe:
            httpGet: {path: /version, port: http}
            timeoutSeconds: 5
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cked, readOnly: true}
            {{- if $clusterFile }}
            - {name: cluster, mountPath: /etc/cked-cluster, readOnly: true}
            {{- end }}
            {{- if $embedded }}
            - {name: state, mountPath: /var/lib/cked}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          secret: {secretName: {{ quote .Values.configSecret }}, optional: {{ $embedded }}, defaultMode: 0440}
        {{- if $clusterFile }}
        - name: cluster
          secret: {secretName: cked-cluster, defaultMode: 0440}
        {{- end }}
        {{- if $embedded }}
        - name: state
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default "cked-state" | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
