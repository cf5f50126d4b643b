apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: contextd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: contextd}
  minReplicas: 2
  # With one more during an upgrade, at 16 connections each, within PostgreSQL's default of 100.
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: contextd
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: contextd}}
