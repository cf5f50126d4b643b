apiVersion: v1
kind: Service
metadata:
  name: contextd
spec:
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8787, targetPort: http, appProtocol: http}
