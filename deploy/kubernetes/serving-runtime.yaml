# For clusters with KServe, in place of the other three files.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tfuse
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /monitoring/prometheus/metrics
  supportedModelFormats:
    - { name: tensorflow, version: "1" }
    - { name: tensorflow, version: "2" }
  protocolVersions: [v1, v2, grpc-v1, grpc-v2]
  containers:
    - name: kserve-container
      image: tfuse:0.1.0
      args:
        - --model_name={{.Name}}
        - --model_base_path=/mnt/models
        - --port=9000
        - --rest_api_port=8080
      startupProbe:
        httpGet: { path: /v2/health/live, port: 8080 }
        periodSeconds: 2
        failureThreshold: 300
      livenessProbe:
        httpGet: { path: /v2/health/live, port: 8080 }
        timeoutSeconds: 5
      readinessProbe:
        httpGet: { path: /v2/health/ready, port: 8080 }
        timeoutSeconds: 5
      resources:
        requests: { cpu: "1", memory: 2Gi }
        limits: { cpu: "1", memory: 2Gi }
