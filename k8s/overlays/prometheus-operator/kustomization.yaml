# The replicas, monitored. For one node, name ../../base in place of ../postgres.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../postgres, ../../monitoring]
