{{- /* Only the server's pods have this label: the Service sends calls to whatever has it. */ -}}
{{- define "contextd.label" -}}
{app.kubernetes.io/name: {{ .Release.Name }}}
{{- end }}

{{- define "contextd.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "contextd.onTheServersNode" -}}
requiredDuringSchedulingIgnoredDuringExecution:
  - topologyKey: kubernetes.io/hostname
    labelSelector: {matchLabels: {{ include "contextd.label" . }}}
{{- end }}

{{- define "contextd.pod" -}}
automountServiceAccountToken: false
# Kubernetes would set CONTEXTD_… variables of its own for the Service.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "contextd.container" -}}
image: {{ include "contextd.image" . }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- /* The end of a pod that copies between the store and its backups. It follows the container's command. */ -}}
{{- define "contextd.copier" }}
    {{- include "contextd.container" . | nindent 4 }}
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
    volumeMounts:
      - {name: data, mountPath: /var/lib/contextd}
      - {name: backups, mountPath: /backups}
volumes:
  - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}}}
  - {name: backups, persistentVolumeClaim: {claimName: {{ .Release.Name }}-backups}}
{{ include "contextd.pod" . }}
{{- end }}

{{- /* Takes the root, a name and a size. */ -}}
{{- define "contextd.claim" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ index . 1 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with (first .).Values.sqlite.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: {storage: {{ index . 2 }}}
{{- end }}
