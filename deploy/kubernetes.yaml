# An autoscaling cluster for the Dask Kubernetes operator. See docs/deploy.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: ddlearn
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: &image registry.example.com/ddlearn:0.3.0 # built from deploy/Dockerfile
          args: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --dashboard-address, "0.0.0.0:8787"]
          env:
            # Dask's usual routes, and the API through which the operator scales and retires workers.
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: >-
                ["distributed.http.scheduler.api", "distributed.http.scheduler.prometheus",
                "distributed.http.scheduler.info", "distributed.http.scheduler.json",
                "distributed.http.health", "distributed.http.proxy", "distributed.http.statics"]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
    service:
      type: ClusterIP # reach it with kubectl port-forward
      selector:
        dask.org/cluster-name: ddlearn
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 1
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      containers:
        - name: worker
          image: *image
          # The operator sets DASK_WORKER_NAME and DASK_SCHEDULER_ADDRESS.
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 2GiB]
          envFrom:
            - secretRef: {name: ddlearn-s3}
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}
          securityContext: *container-security
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: ddlearn
spec:
  cluster: ddlearn
  minimum: 1
  maximum: 100
---
# Dask runs any code that it is sent, so only the cluster's own pods and the operator may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ddlearn
spec:
  podSelector: &cluster
    matchLabels:
      dask.org/cluster-name: ddlearn
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *cluster
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
