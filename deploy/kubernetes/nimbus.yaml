# One nimbus leads. Each keeps a copy of the bundles on its volume.
apiVersion: v1
kind: Service
metadata:
  name: nimbus
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the pods need each other's names to become ready
  selector: {app.kubernetes.io/name: gale, app.kubernetes.io/component: nimbus}
  ports:
    - {name: thrift, port: 6627}
    - {name: metrics, port: 6630}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nimbus
spec:
  replicas: 3
  serviceName: nimbus
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: nimbus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: nimbus}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: nimbus}
      containers:
        - name: nimbus
          image: localhost/gale:0.2.0
          args: [nimbus]
          envFrom:
            - configMapRef: {name: gale}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD_NAME).nimbus.gale.svc
            - name: GALE_CONF_STORM_ZOOKEEPER_AUTH_PAYLOAD
              valueFrom: {secretKeyRef: {name: gale-zookeeper, key: password}}
          ports:
            - {name: thrift, containerPort: 6627}
            - {name: metrics, containerPort: 6630}
          readinessProbe:
            exec: {command: [storm, health, nimbus]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [storm, health, nimbus, --live]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/storm}
            - {name: tls, mountPath: /etc/storm/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: tls
          secret: {secretName: gale-node, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nimbus
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: nimbus}
