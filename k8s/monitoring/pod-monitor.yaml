apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: contextd
spec:
  selector: {matchLabels: {app.kubernetes.io/name: contextd}}
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}
