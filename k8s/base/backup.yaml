# A nightly backup of the SQLite store, kept for a week on a volume of its own. To schedule it, name your image
# below and run `kubectl apply -f k8s/base/backup.yaml`. It is not in the kustomization, whose labels would put its pod
# behind the Service. It runs on the server's node, because the two share the store's volume.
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
          automountServiceAccountToken: false
          enableServiceLinks: false
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: contextd:2.0.0
              command: [sh, -c, 'contextd backup "/backups/$(date +%a).db"']
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /var/lib/contextd}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: contextd}}
            - {name: backups, persistentVolumeClaim: {claimName: contextd-backups}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: contextd-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 70Gi}
