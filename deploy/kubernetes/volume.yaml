# Holds the table, the results and the checkpoint. Only the pod that runs the command mounts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dfeatsel
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
