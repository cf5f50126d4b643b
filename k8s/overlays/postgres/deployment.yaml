apiVersion: apps/v1
kind: Deployment
metadata:
  name: contextd
spec:
  replicas: null  # The autoscaler's.
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
      containers:
        - name: contextd
          env:
            - name: CONTEXTD_STORE
              valueFrom: {secretKeyRef: {name: contextd-store, key: url}}
            - {name: SQLITE_TMPDIR, $patch: delete}
          volumeMounts:
            - {mountPath: /var/lib/contextd, $patch: delete}
      volumes:
        - {name: data, $patch: delete}
