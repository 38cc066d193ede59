# DRPC servers keep nothing. They are a StatefulSet for its names, since workers link to every one in settings.yaml.
apiVersion: v1
kind: Service
metadata:
  name: drpc
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the pods need each other's names to become ready
  selector: {app.kubernetes.io/name: gale, app.kubernetes.io/component: drpc}
  ports:
    - {name: thrift, port: 3772}
    - {name: invocations, port: 3773}
    - {name: https, port: 3774}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: drpc
spec:
  replicas: 2
  serviceName: drpc
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: drpc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: drpc}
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
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: drpc}
      containers:
        - name: drpc
          image: localhost/gale:0.2.0
          args: [drpc]
          envFrom:
            - configMapRef: {name: gale}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD_NAME).drpc.gale.svc
          ports:
            - {name: thrift, containerPort: 3772}
            - {name: invocations, containerPort: 3773}
            - {name: https, containerPort: 3774}
          readinessProbe:
            exec: {command: [storm, health, drpc]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [storm, health, drpc, --live]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/storm/tls, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: tls
          secret: {secretName: gale-node, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: drpc
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: drpc}
