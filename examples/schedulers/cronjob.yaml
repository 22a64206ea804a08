# The ConfigMap holds pgreshard.yaml, whose shards use url_env. The Secret holds those variables.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: pgreshard-verify
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0  # a finding needs a person, and an unfinished run carries on the next night
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: verify
              image: pgreshard:0.2.0  # built from packaging/Dockerfile
              args: [verify, --json, --log-json, --max-time, 2h, --max-rate, 100MB/s]
              envFrom:
                - secretRef: {name: pgreshard-urls}
              volumeMounts:
                - {name: config, mountPath: /etc/pgreshard, readOnly: true}
          volumes:
            - name: config
              configMap: {name: pgreshard}
