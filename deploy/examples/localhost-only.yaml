# A web server bound to 127.0.0.1, which kubelet's own httpGet cannot reach.
#   Break it:  kubectl exec deploy/localhost-only -- rm /www/healthz
#   See why:   kubectl describe pod -l app=localhost-only
#   Fix it:    kubectl exec deploy/localhost-only -- touch /www/healthz
apiVersion: apps/v1
kind: Deployment
metadata:
  name: localhost-only
spec:
  selector:
    matchLabels:
      app: localhost-only
  template:
    metadata:
      labels:
        app: localhost-only
      annotations:
        nsprobe.io/ready: |
          httpGet: {host: localhost, port: 8080, path: /healthz}
          periodSeconds: 2
    spec:
      readinessGates:
        - conditionType: nsprobe.io/ready
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, 'touch /www/healthz && exec httpd -f -p 127.0.0.1:8080 -h /www']
          volumeMounts:
            - name: www
              mountPath: /www
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
      volumes:
        - name: www
          emptyDir: {}
