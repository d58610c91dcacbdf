apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { app: web }
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 1 }
  template:
    metadata:
      creationTimestamp: null
      labels: { app: web }
    spec:
      tolerations:
        - { key: dedicated, operator: Exists, effect: NoSchedule }
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions: [{ key: zone, operator: In, values: [a] }]
      containers:
        - name: web
          image: web:1
          imagePullPolicy: Always
          env:
            - { name: A, value: '1' }
            - { name: A, valueFrom: { secretKeyRef: { name: web, key: a } } }
          ports: [{ containerPort: 80, protocol: TCP }]
          readinessProbe:
            httpGet: { port: 80, httpHeaders: [{ name: X-Empty }] }
          resources:
            limits: { cpu: 0.5, memory: 128Mi }
          volumeMounts: [{ name: data, mountPath: /data }]
      volumes:
        - name: data
          emptyDir: { sizeLimit: 1e3 }
status:
  conditions: [{ lastUpdateTime: '2025-01-01T00:00:00Z' }]
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  type: ClusterIP
  clusterIP: None
  ports:
    - { name: http, port: 80, targetPort: http }
    - { name: dns, port: 53, protocol: UDP }
---
apiVersion: v1
kind: Secret
metadata: { generateName: web- }
data: { a: aGVsbG8= }
stringData: { b: text }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: 'system:Web' }
roleRef: { kind: ClusterRole, name: view }
subjects: [{ kind: ServiceAccount, name: web }]
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: report }
spec:
  schedule: '@daily'
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3000000000
      template:
        spec:
          restartPolicy: Never
          containers: [{ name: report, image: report }]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: { name: lock }
spec: { holderIdentity: a, renewTime: '2025-01-01T00:00:00.000000Z' }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: web }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  maxReplicas: 3
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: AverageValue, averageValue: 500m } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: web }
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{ ipBlock: { cidr: 10.0.0.0/8 } }]
      ports: [{ port: 80, protocol: TCP }]
