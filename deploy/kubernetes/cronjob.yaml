# A nightly selection on the cluster of cluster.yaml. The checkpoint is on volume.yaml's claim,
# so a retry continues where the failed pod stopped.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dfeatsel-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # A run that is stuck must not block the next night's.
      activeDeadlineSeconds: 82800
      template:
        metadata:
          labels: {dfeatsel-client: "true"}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: tls, secret: {secretName: dfeatsel-tls}}
            - {name: tmp, emptyDir: {}}
            - {name: data, persistentVolumeClaim: {claimName: dfeatsel}}
          containers:
            - name: select
              image: dfeatsel:local
              args:
                - dfeatsel
                - select
                - /data/table.csv
                - --target=label
                - --scheduler=tls://dfeatsel-scheduler:8786
                - --out=/data/nightly
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tls, mountPath: /etc/dfeatsel/tls, readOnly: true}
                - {name: tmp, mountPath: /tmp}
                - {name: data, mountPath: /data}
