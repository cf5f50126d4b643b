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
    # DNS, PostgreSQL and the proxy's upstreams. Add your model servers.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 5432}, {port: 443}]
