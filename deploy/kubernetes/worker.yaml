apiVersion: apps/v1
kind: Deployment
metadata:
  name: reeve-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: worker}
    spec:
      # Agents' commands run in these pods, and have no business with the cluster.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than server.drain_timeout.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reeve
          image: reeve
          args: [worker, --capacity, "4", --listen, "0.0.0.0:7878"]
          # It has only the probes and /metrics.
          ports:
            - {name: http, containerPort: 7878}
          # A node listens only once it has migrated the database.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Builds can starve the worker for a while, and a restart cuts its turns short.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Most of this is for your builds and tests.
          resources:
            requests: {cpu: "1", memory: 2Gi}
          envFrom:
            - secretRef: {name: reeve}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/reeve}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # The home is a cache of what the database holds.
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
