# One node, on SQLite. It needs the Secret contextd-keys, with the file keys.yaml. See backup.yaml for backups.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, volume.yaml]
labels:
  - pairs: {app.kubernetes.io/name: contextd}
    includeSelectors: true
