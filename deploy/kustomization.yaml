# Tidemark on Kubernetes, beside a Temporal cluster, PostgreSQL and Neo4j that you run.
# See docs/operations.md for the Secret that it needs, then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/engine.yaml
  - kubernetes/worker.yaml
patches:
  - path: kubernetes/pod.yaml
    target: {kind: Deployment}
# A changed config gets a new name, so applying it rolls the pods.
configMapGenerator:
  - name: tidemark
    files: [config.yaml]
images:
  - name: tidemark
    newName: registry.example/tidemark
    newTag: 0.1.0
