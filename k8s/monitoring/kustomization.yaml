apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [pod-monitor.yaml, alerts.yaml]
configMapGenerator:
  - name: contextd-dashboard
    files: [contextd.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
