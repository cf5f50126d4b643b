{{- $tls := not (empty .Values.tls.secret) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "contextd.label" . }}
spec:
  selector: {{ include "contextd.label" . }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" $tls }}}
    - {name: http, port: 8787, targetPort: http, appProtocol: {{ ternary "https" "http" $tls }}}
{{- if eq .Values.store "postgres" }}
---
# gRPC keeps one connection, so a client balances by itself: dns:///{{ .Release.Name }}-headless:50051, with round_robin.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-headless
spec:
  clusterIP: None
  selector: {{ include "contextd.label" . }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" $tls }}}
{{- end }}
