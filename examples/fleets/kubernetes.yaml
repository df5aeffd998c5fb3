# One guarded agent as a Kubernetes Job. Its records go to the container's standard error as JSON
# Lines, where the cluster's log collector finds them.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: agent
          # Built from examples/containers/entrypoint.Containerfile.
          image: registry.example.com/guarded-agent:1
          # `command` replaces the image's entrypoint, so it has to name shimgate again.
          command: [/opt/shimgate/bin/shimgate, run, --log-fd, "2", --]
          args: [/usr/local/bin/agent]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: SHIMGATE_LABELS
              value: pod=$(POD),job=agent
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: log, mountPath: /var/log/shimgate}
      volumes:
        - {name: log, emptyDir: {}}
