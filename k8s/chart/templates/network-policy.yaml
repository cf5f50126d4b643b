{{- $policy := .Values.postgres.networkPolicy }}
{{- if and (eq .Values.store "postgres") $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector: {matchLabels: {{ include "contextd.label" . }}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {contextd-client: "true"}}}]
      ports: [{port: grpc}, {port: http}]
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ $policy.monitoringNamespace }}}}}]
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}{{ range $policy.egressPorts }}, {port: {{ . }}}{{ end }}]
{{- end }}
