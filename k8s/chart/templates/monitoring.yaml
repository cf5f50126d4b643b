{{- if .Values.monitoring }}
{{- $alerts := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{ set $alerts "metadata" (dict "name" .Release.Name) | toYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {grafana_dashboard: "1"}
data:
  contextd.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
