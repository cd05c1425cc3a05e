# Further workers. Scale them by count.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark-worker}
    spec:
      containers:
        - name: tidemark
          args: [worker, --probes, ":7420"]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidemark-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark-worker}
