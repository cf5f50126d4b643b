# Replicas on PostgreSQL. It needs the Secrets contextd-keys, with the file keys.yaml, and contextd-store, with `url`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [resources.yaml]
