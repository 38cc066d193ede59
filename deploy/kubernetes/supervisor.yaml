# Each supervisor runs up to four workers in its container. Its volume has their state, copies of other pods' state, and logs.
apiVersion: v1
kind: Service
metadata:
  name: supervisor
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the pods need each other's names to become ready
  selector: {app.kubernetes.io/name: gale, app.kubernetes.io/component: supervisor}
  ports:
    - {name: metrics, port: 8000}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: supervisor
spec:
  replicas: 3
  serviceName: supervisor
  podManagementPolicy: Parallel
  minReadySeconds: 30 # in an update, this pod's workers start before the next pod's stop
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: supervisor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: supervisor}
    spec:
      # This must be longer than supervisor.worker.shutdown.sleep.secs.
      terminationGracePeriodSeconds: 30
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
            matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: supervisor}
      containers:
        - name: supervisor
          image: localhost/gale:0.2.0
          args: [supervisor, --stop-workers]
          envFrom:
            - configMapRef: {name: gale}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD_NAME).supervisor.gale.svc
            - name: GALE_CONF_STORM_ZOOKEEPER_AUTH_PAYLOAD
              valueFrom: {secretKeyRef: {name: gale-zookeeper, key: password}}
            # It finds its limit of memory by itself, but would offer all of its node's cores. 100 stands for one.
            - {name: GALE_CONF_SUPERVISOR_CPU_CAPACITY, value: "200"}
          ports:
            - {name: metrics, containerPort: 8000}
          readinessProbe:
            exec: {command: [storm, health, supervisor]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [storm, health, supervisor, --live]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            # Four workers of topology.worker.max.heap.size.mb, and the supervisor.
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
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
          requests: {storage: 50Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: supervisor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: supervisor}
