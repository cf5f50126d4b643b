# Written from k8s/chart by `make manifests`. Change the chart.
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: contextd
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: contextd
  labels: {app.kubernetes.io/name: contextd}
spec:
  selector: {app.kubernetes.io/name: contextd}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8787, targetPort: http, appProtocol: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: contextd
  labels: {app.kubernetes.io/name: contextd}
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector: {matchLabels: {app.kubernetes.io/name: contextd}}
  template:
    metadata:
      labels: {"app.kubernetes.io/name":"contextd"}
    spec:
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
      # The drain's delay, 20 seconds for calls and streams in flight, and a margin.
      terminationGracePeriodSeconds: 45
      # A new pod opens the store before the old one leaves, and SQLite's locks hold only within one machine.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
      containers:
        - name: contextd
          image: contextd:2.0.0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: CONTEXTD_KEYS_FILE, value: /etc/contextd/keys/keys.yaml}
            - {name: CONTEXTD_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: CONTEXTD_HTTP_LISTEN, value: "0.0.0.0:8787"}
            # On SQLite, a deleted pod serves until its replacement has started.
            - {name: CONTEXTD_DRAIN_DELAY_MS, value: "15000"}
            # Its temporary files can be as large as the store.
            - {name: SQLITE_TMPDIR, value: /var/lib/contextd}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8787}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 50052, service: contextd.v1.ContextService}
            periodSeconds: 1
            timeoutSeconds: 2
            # A Service prefers any ready pod to a deleted one, which it uses only until this probe has failed.
            failureThreshold: 15
          resources: {"limits":{"memory":"2Gi"},"requests":{"cpu":"500m","memory":"1Gi"}}
          volumeMounts:
            - {name: keys, mountPath: /etc/contextd/keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /var/lib/contextd}
      volumes:
        - {name: keys, secret: {secretName: contextd-keys}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        - {name: data, persistentVolumeClaim: {claimName: contextd}}
