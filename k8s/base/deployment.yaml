apiVersion: apps/v1
kind: Deployment
metadata:
  name: contextd
spec:
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set CONTEXTD_… variables of its own for the Service.
      enableServiceLinks: false
      # 5 seconds unready, 20 for calls and streams in flight, and a margin.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: contextd
          image: contextd:2.0.0
          env:
            - {name: CONTEXTD_KEYS_FILE, value: /etc/contextd/keys/keys.yaml}
            - {name: CONTEXTD_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: CONTEXTD_HTTP_LISTEN, value: "0.0.0.0:8787"}
            - {name: CONTEXTD_DRAIN_DELAY_MS, value: "5000"}
            # SQLite's temporary files, since the root is read-only.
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
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/contextd/keys, readOnly: true}
            - {name: data, mountPath: /var/lib/contextd}
      volumes:
        - {name: keys, secret: {secretName: contextd-keys}}
        - {name: data, persistentVolumeClaim: {claimName: contextd}}
