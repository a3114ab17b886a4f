apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: dfeatsel
spec:
  cluster: dfeatsel
  minimum: 1
  maximum: 32
