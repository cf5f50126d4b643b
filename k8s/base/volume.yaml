apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: contextd
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
