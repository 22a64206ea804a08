# The ConfigMap holds pgreshard.yaml, whose shards use url_env. The Secret holds those variables.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgreshard-worker
spec:
  replicas: 2  # they share the work through leases in the directory
  selector:
    matchLabels: {app: pgreshard-worker}
  template:
    metadata:
      labels: {app: pgreshard-worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9470"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      containers:
        - name: worker
          image: pgreshard:0.2.0  # built from packaging/Dockerfile
          args: [worker, --log-json, --listen, "0.0.0.0:9470"]
          ports:
            - {name: metrics, containerPort: 9470}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          envFrom:
            - secretRef: {name: pgreshard-urls}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pgreshard, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: pgreshard}
        - name: scratch
          emptyDir: {}
