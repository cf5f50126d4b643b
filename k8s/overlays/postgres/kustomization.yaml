# Replicas on PostgreSQL. It also needs the Secret contextd-store, with the database's URL as `url`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, scaling.yaml, network.yaml]
patches:
  - path: deployment.yaml
  - patch: "{$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: contextd}}"
