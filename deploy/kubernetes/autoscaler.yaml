apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tfuse
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tfuse }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # What is left over is also the time in which new versions load.
        target: { type: Utilization, averageUtilization: 65 }
