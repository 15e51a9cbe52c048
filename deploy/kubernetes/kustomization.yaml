# Needs a PostgreSQL of yours, and a secret named reeve. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, worker.yaml]
images:
  # Name the image that you have built and pushed.
  - {name: reeve, newName: reeve, newTag: dev}
