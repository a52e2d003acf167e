apiVersion: v1
kind: Service
metadata:
  name: tfuse
spec:
  selector: { app.kubernetes.io/name: tfuse }
  ports:
    - { name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c }
    - { name: http, port: 8501, targetPort: http }
