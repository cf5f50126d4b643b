{{- if .Values.sqlite.restore }}
{{- if ne .Values.store "sqlite" }}{{ fail "sqlite.restore is for the store sqlite" }}{{ end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-restore
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # It waits for the server to go. On another node, it waits for the volume.
      affinity:
        podAntiAffinity:
          {{- include "contextd.onTheServersNode" . | nindent 10 }}
      containers:
        - name: restore
          command:
            - sh
            - -ec
            - |
              cd /var/lib/contextd
              rm -rf restored && mkdir -m 700 restored
              cp /backups/{{ .Values.sqlite.restore }} restored/contextd.db
              # This fails on a file that is no store, or that is too new for the image.
              contextd export --data_dir=restored >/dev/null
              [ ! -e data ] || mv data "replaced-$(date +%Y%m%d-%H%M%S)"
              mv restored data
              sync
      {{- include "contextd.copier" . | trimPrefix "\n" | nindent 6 }}
{{- end }}
