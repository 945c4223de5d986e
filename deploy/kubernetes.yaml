apiVersion: apps/v1
kind: Deployment
metadata:
  name: lastcall-demo
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: lastcall-demo}
  template:
    metadata:
      labels: {app: lastcall-demo}
    spec:
      # More than GRACE_MS. The lame duck does the job of a preStop sleep, so there is none.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # Otherwise a Service named `admin` would replace the image's ADMIN_PORT with ADMIN_PORT=tcp://...
      enableServiceLinks: false
      containers:
        - name: demo
          image: lastcall-demo:0.1.0
          # The kubelet restarts and replaces containers itself, so the service runs with no supervisor.
          command: [/bin/lastcall-demo]
          env:
            - {name: PORT, value: "3000"}
            - {name: ADMIN_PORT, value: "9090"}
            - {name: GRACE_MS, value: 25s}
            - {name: LAME_DUCK_MS, value: auto}
            - {name: START_TIMEOUT_MS, value: 5m}
          ports:
            - {name: http, containerPort: 3000}
            - {name: admin, containerPort: 9090}
          # The admin port responds from before resources open until the exit, so /livez needs no startup probe.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: lastcall-demo
spec:
  selector: {app: lastcall-demo}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lastcall-demo
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: lastcall-demo}
