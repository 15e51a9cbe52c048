apiVersion: apps/v1
kind: Deployment
metadata:
  name: reeve-server
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: server}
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
          args: [serve, --listen, "0.0.0.0:7878", --no-turns, --public-url, "$(REEVE_PUBLIC_URL)"]
          ports:
            - {name: http, containerPort: 7878}
          # A node listens only once it has migrated the database.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: reeve
spec:
  selector: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 7878, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reeve-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: reeve, app.kubernetes.io/component: server}
