# Written from k8s/chart by `make manifests`. Change the chart.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: contextd
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: contextd}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {contextd-client: "true"}}}]
      ports: [{port: grpc}, {port: http}]
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 5432}, {port: 443}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: contextd
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: contextd}}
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
# gRPC keeps one connection, so a client balances by itself: dns:///contextd-headless:50051, with round_robin.
apiVersion: v1
kind: Service
metadata:
  name: contextd-headless
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: contextd}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: contextd
  labels: {app.kubernetes.io/name: contextd}
spec:
  minReadySeconds: 10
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
            - {name: CONTEXTD_DRAIN_DELAY_MS, value: "5000"}
            - name: CONTEXTD_STORE
              valueFrom: {secretKeyRef: {name: contextd-store, key: url}}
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
          resources: {"limits":{"memory":"2Gi"},"requests":{"cpu":"500m","memory":"1Gi"}}
          volumeMounts:
            - {name: keys, mountPath: /etc/contextd/keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: keys, secret: {secretName: contextd-keys}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: contextd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: contextd}
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
