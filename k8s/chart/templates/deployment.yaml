{{- $sqlite := eq .Values.store "sqlite" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "contextd.label" . }}
spec:
  {{- if $sqlite }}
  replicas: {{ if .Values.sqlite.restore }}0{{ else }}1{{ end }}
  {{- else }}
  minReadySeconds: 10
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector: {matchLabels: {{ include "contextd.label" . }}}
  template:
    metadata:
      labels: {{ merge (include "contextd.label" . | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "contextd.pod" . | nindent 6 }}
      # The drain's delay, 20 seconds for calls and streams in flight, and a margin.
      terminationGracePeriodSeconds: 45
      {{- if $sqlite }}
      # A new pod opens the store before the old one leaves, and SQLite's locks hold only within one machine.
      affinity:
        podAffinity:
          {{- include "contextd.onTheServersNode" . | nindent 10 }}
      {{- else }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ include "contextd.label" $ }}}
        {{- end }}
      {{- end }}
      containers:
        - name: contextd
          {{- include "contextd.container" . | nindent 10 }}
          {{- with .Values.flags }}
          args: {{ prepend . "serve" | toJson }}
          {{- end }}
          env:
            - {name: CONTEXTD_KEYS_FILE, value: /etc/contextd/keys/keys.yaml}
            - {name: CONTEXTD_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: CONTEXTD_HTTP_LISTEN, value: "0.0.0.0:8787"}
            # On SQLite, a deleted pod serves until its replacement has started.
            - {name: CONTEXTD_DRAIN_DELAY_MS, value: "{{ if $sqlite }}15000{{ else }}5000{{ end }}"}
            {{- if $sqlite }}
            # Its temporary files can be as large as the store.
            - {name: SQLITE_TMPDIR, value: /var/lib/contextd}
            {{- else }}
            - name: CONTEXTD_STORE
              valueFrom: {secretKeyRef: {name: {{ .Values.postgres.secret }}, key: url}}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: CONTEXTD_TLS_CERT_FILE, value: /etc/contextd/tls/tls.crt}
            - {name: CONTEXTD_TLS_KEY_FILE, value: /etc/contextd/tls/tls.key}
            {{- end }}
            {{- if .Values.tls.mutual }}
            {{- $_ := required "tls.mutual needs tls.secret" .Values.tls.secret }}
            - {name: CONTEXTD_TLS_CLIENT_CA_FILE, value: /etc/contextd/tls/ca.crt}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8787}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 50052, service: contextd.v1.ContextService}
            periodSeconds: 1
            timeoutSeconds: 2
            {{- if $sqlite }}
            # A Service prefers any ready pod to a deleted one, which it uses only until this probe has failed.
            failureThreshold: 15
            {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: keys, mountPath: /etc/contextd/keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: data, mountPath: /var/lib/contextd}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/contextd/tls, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: keys, secret: {secretName: {{ .Values.keysSecret }}}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        {{- if $sqlite }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}}}
        {{- end }}
        {{- with .Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ . }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
