# Written from k8s/chart by `make manifests`. Change the chart.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: contextd-backups
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 70Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: contextd-backup
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
          containers:
            - name: backup
              command: [sh, -c, 'file=$(date +%a).db && contextd backup "/backups/$file" && echo "$file"']
              image: contextd:2.0.0
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 1Gi}
              volumeMounts:
                - {name: data, mountPath: /var/lib/contextd}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: contextd}}
            - {name: backups, persistentVolumeClaim: {claimName: contextd-backups}}
          automountServiceAccountToken: false
          # Kubernetes would set CONTEXTD_… variables of its own for the Service.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
