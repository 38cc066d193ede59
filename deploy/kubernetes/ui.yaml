# The UI and the REST API, at https://ui.gale.svc:8080.
apiVersion: v1
kind: Service
metadata:
  name: ui
spec:
  selector: {app.kubernetes.io/name: gale, app.kubernetes.io/component: ui}
  ports:
    - {name: https, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ui
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: ui}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: ui}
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
            matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: ui}
      containers:
        - name: ui
          image: localhost/gale:0.2.0
          args: [ui]
          envFrom:
            - configMapRef: {name: gale}
          env:
            - {name: GALE_CONF_UI_HOST, value: 0.0.0.0}
            - {name: GALE_CONF_GALE_UI_USERS_FILE, value: /etc/storm/logins/users}
            - {name: GALE_CONF_GALE_HTTP_HOSTS, value: ui.gale.svc} # add an Ingress's name
          ports:
            - {name: https, containerPort: 8080}
          readinessProbe:
            exec: {command: [storm, health, ui]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [storm, health, ui, --live]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: tls, mountPath: /etc/storm/tls, readOnly: true}
            - {name: logins, mountPath: /etc/storm/logins, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: tls
          secret: {secretName: gale-node, defaultMode: 0440}
        - name: logins
          secret: {secretName: gale-logins, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ui
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: ui}
