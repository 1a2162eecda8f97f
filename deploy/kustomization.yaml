apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - nsprobe.yaml
# No image is published. Build the Dockerfile, push it, and put its name in newName.
images:
  - name: nsprobe
    newName: nsprobe
