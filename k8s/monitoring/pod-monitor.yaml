# Written from k8s/chart by `make manifests`. Change the chart.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: contextd
spec:
  selector: {matchLabels: {app.kubernetes.io/name: contextd}}
  podMetricsEndpoints:
    - {port: metrics, interval: 30s}
