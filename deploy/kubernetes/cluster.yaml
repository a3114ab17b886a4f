# A standing cluster. It needs the Secret dfeatsel-tls, and network-policy.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dfeatsel
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - {name: tls, secret: {secretName: dfeatsel-tls}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: scheduler
          image: dfeatsel:local
          args: [dask, scheduler, --protocol=tls, --port=8786, --no-dashboard, "--dashboard-address=:8787"]
          env:
            # The operator scales through plain HTTP. That port serves these routes and no others,
            # and the network policy opens it to the operator alone.
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: '["distributed.http.scheduler.api", "distributed.http.health"]'
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
            periodSeconds: 5
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tls, mountPath: /etc/dfeatsel/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dfeatsel
        dask.org/component: scheduler
      # The operator looks ports up by these names.
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      volumes: *volumes
      containers:
        - name: worker
          image: dfeatsel:local
          # The operator retires a worker by its name.
          args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=1, "--dashboard-address=127.0.0.1:0"]
          env:
            # Unless this is set, the operator gives a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://dfeatsel-scheduler:8786"}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: *container-security
          volumeMounts: *mounts
