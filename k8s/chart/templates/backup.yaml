{{- if .Values.sqlite.backup.enabled }}
{{- if ne .Values.store "sqlite" }}{{ fail "sqlite.backup is for the store sqlite; back PostgreSQL up with pg_dump" }}{{ end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-backup
spec:
  schedule: {{ quote .Values.sqlite.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          affinity:
            podAffinity:
              {{- include "contextd.onTheServersNode" . | nindent 14 }}
          containers:
            - name: backup
              command: [sh, -c, 'file=$(date +%a).db && contextd backup "/backups/$file" && echo "$file"']
          {{- include "contextd.copier" . | trimPrefix "\n" | nindent 10 }}
---
{{ include "contextd.claim" (list . (print .Release.Name "-backups") .Values.sqlite.backup.size) }}
{{- end }}
