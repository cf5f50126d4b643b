image:
  repository: contextd
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# The Secret that has the file keys.yaml.
keysSecret: contextd-keys

# sqlite runs one pod on a volume. postgres runs several.
store: sqlite

sqlite:
  size: 10Gi
  storageClass: ""
  backup:
    # One file for each day of the week, such as Mon.db, on a volume of its own.
    enabled: false
    schedule: "17 3 * * *"
    size: 70Gi
  # The name of a backup. While it is set the server is stopped, and a Job puts that file in the store's place.
  restore: ""

postgres:
  # The Secret that has the database's URL as `url`.
  secret: contextd-store
  minReplicas: 2
  # With one more during an upgrade, at 16 connections each, this is within PostgreSQL's default of 100.
  maxReplicas: 5
  networkPolicy:
    # Only pods with the label contextd-client: "true" may call, and only this namespace may scrape.
    enabled: true
    monitoringNamespace: monitoring
    # Beside DNS: the database and the proxy's upstreams. Add your model servers and your trace receiver.
    egressPorts: [5432, 443]

tls:
  # A Secret with tls.crt and tls.key turns TLS on, for gRPC and HTTP.
  secret: ""
  # Clients must then show a certificate that its ca.crt has signed.
  mutual: false

# A PodMonitor and the alerts for the Prometheus operator, and the dashboard for Grafana's sidecar.
monitoring: false

# Further flags of `contextd serve`, such as --retention_days=90.
flags: []

# These go into the pod as they are.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}
env: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
