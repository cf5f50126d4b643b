{{- if .Values.monitoring }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {matchLabels: {{ include "contextd.label" . }}}
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}
{{- end }}
