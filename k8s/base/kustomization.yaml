# One node, on SQLite. It needs the Secret contextd-keys, with the file keys.yaml. Apply backup.yaml for nightly backups.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [resources.yaml]
