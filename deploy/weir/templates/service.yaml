apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  selector: {{- include "weir.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: ingress, port: 8081, targetPort: ingress}
