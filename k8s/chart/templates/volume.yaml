{{- if eq .Values.store "sqlite" }}
{{ include "contextd.claim" (list . .Release.Name .Values.sqlite.size) }}
{{- end }}
