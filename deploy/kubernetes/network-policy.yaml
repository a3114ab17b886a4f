# Each cluster's pods accept connections from that cluster alone, with the two exceptions below.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dfeatsel
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: dfeatsel}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: dfeatsel}
    - from:
        - podSelector:
            matchLabels: {dfeatsel-client: "true"}
      ports: [{port: 8786, protocol: TCP}]
    # Change the namespace if the operator is installed in another.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports: [{port: 8787, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dfeatsel-job
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: dfeatsel-job}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: dfeatsel-job}
