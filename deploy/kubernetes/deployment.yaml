apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfuse
spec:
  # The autoscaler sets the number of replicas. They share only the model store.
  selector:
    matchLabels: { app.kubernetes.io/name: tfuse }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tfuse }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      # Longer than the drain's delay and timeout together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tfuse
          image: tfuse:0.1.0
          args:
            - --model_name=model
            - --model_base_path=s3://models/model
            - --file_system_poll_wait_seconds=30
            # Services go on sending to a pod for a moment after it is told to stop.
            - --drain_delay_seconds=5
            # gRPC clients keep one connection, and would otherwise never reach a new replica.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
          envFrom:
            - secretRef: { name: model-store, optional: true }
          ports:
            - { name: grpc, containerPort: 8500 }
            - { name: http, containerPort: 8501 }
          # The ports open once the models have been tried.
          startupProbe:
            httpGet: { path: /v2/health/live, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: downloads, mountPath: /tmp }
      volumes:
        - { name: downloads, emptyDir: {} }
