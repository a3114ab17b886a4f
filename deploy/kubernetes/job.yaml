# One selection on a cluster of its own, which the operator deletes when the selection ends.
# It needs the Secret dfeatsel-tls, volume.yaml and network-policy.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dfeatsel-job
spec:
  job:
    spec:
      # With OnFailure a mistyped column would keep the workers up for ever.
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - &tls {name: tls, secret: {secretName: dfeatsel-tls}}
        - &tmp {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: dfeatsel}}
      # This pod may start while the scheduler's node is still pulling the image.
      initContainers:
        - name: wait-for-scheduler
          image: dfeatsel:local
          args: [python, -c, "import distributed; distributed.Client(timeout=900).close()"]
          env:
            # Unless this is set, the operator gives a tcp:// address.
            - &address {name: DASK_SCHEDULER_ADDRESS, value: "tls://dfeatsel-job-scheduler:8786"}
          resources: &resources
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &tls-mount {name: tls, mountPath: /etc/dfeatsel/tls, readOnly: true}
            - &tmp-mount {name: tmp, mountPath: /tmp}
      containers:
        - name: select
          image: dfeatsel:local
          args:
            - dfeatsel
            - select
            - /data/table.csv
            - --target=label
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
            - --out=/data/job
          env: [*address]
          resources: *resources
          securityContext: *container-security
          volumeMounts: [*tls-mount, *tmp-mount, {name: data, mountPath: /data}]
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: [*tls, *tmp]
          containers:
            - name: scheduler
              image: dfeatsel:local
              args: [dask, scheduler, --protocol=tls, --port=8786, "--dashboard-address=127.0.0.1:8787"]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              resources: *resources
              securityContext: *container-security
              volumeMounts: [*tls-mount, *tmp-mount]
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dfeatsel-job
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: [*tls, *tmp]
          containers:
            - name: worker
              image: dfeatsel:local
              args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=1, "--dashboard-address=127.0.0.1:0"]
              env: [*address]
              resources: *resources
              securityContext: *container-security
              volumeMounts: [*tls-mount, *tmp-mount]
