# Three servers, of which two must run. With an ensemble of your own, leave this file out and change settings.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: zookeeper
data:
  zoo.cfg: |
    dataDir=/data
    tickTime=2000
    initLimit=10
    syncLimit=5
    maxClientCnxns=0
    admin.enableServer=false
    autopurge.snapRetainCount=3
    autopurge.purgeInterval=1
    # The plain port is only for the probes.
    clientPortAddress=127.0.0.1
    clientPort=2181
    secureClientPort=2281
    serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
    ssl.keyStore.location=/etc/storm/tls/keystore.pem
    ssl.trustStore.location=/etc/storm/tls/ca.pem
    # ZooKeeper would look up each caller's address, which for a pod has no fixed name. Gale still checks the server's name.
    ssl.hostnameVerification=false
    # The servers know each other by an authority of their own, so no certificate of Gale's can join them.
    sslQuorum=true
    ssl.quorum.keyStore.location=/etc/storm/quorum/keystore.pem
    ssl.quorum.trustStore.location=/etc/storm/quorum/ca.pem
    ssl.quorum.hostnameVerification=false
    quorumListenOnAllIPs=true
    electionPortBindRetry=0
    server.1=zookeeper-0.zookeeper.gale.svc:2888:3888
    server.2=zookeeper-1.zookeeper.gale.svc:2888:3888
    server.3=zookeeper-2.zookeeper.gale.svc:2888:3888
---
apiVersion: v1
kind: Service
metadata:
  name: zookeeper
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the pods need each other's names to become ready
  selector: {app.kubernetes.io/name: gale, app.kubernetes.io/component: zookeeper}
  ports:
    - {name: client, port: 2281}
    - {name: quorum, port: 2888}
    - {name: election, port: 3888}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zookeeper
spec:
  replicas: 3
  serviceName: zookeeper
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: zookeeper}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: zookeeper}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: zookeeper}
      containers:
        - name: zookeeper
          image: docker.io/library/zookeeper:3.8
          command:
            - bash
            - -ec
            - |
              expr "${POD_NAME##*-}" + 1 > /data/myid
              exec zkServer.sh start-foreground /etc/storm/zookeeper/zoo.cfg
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: JMXDISABLE, value: "true"}
            - {name: ZOO_LOG_DIR, value: /tmp}
          ports:
            - {name: client, containerPort: 2281}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
          readinessProbe: # it has a mode once it is part of a quorum
            exec: {command: [bash, -ec, "exec 3<>/dev/tcp/127.0.0.1/2181; echo srvr >&3; grep Mode: <&3"]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [bash, -ec, "exec 3<>/dev/tcp/127.0.0.1/2181; echo srvr >&3; grep -i zookeeper <&3"]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1536Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/storm/zookeeper, readOnly: true}
            - {name: tls, mountPath: /etc/storm/tls, readOnly: true}
            - {name: quorum, mountPath: /etc/storm/quorum, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: settings
          configMap: {name: zookeeper}
        - name: tls
          secret: {secretName: gale-node, defaultMode: 0440}
        - name: quorum
          secret: {secretName: gale-quorum, defaultMode: 0440}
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
  name: zookeeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gale, app.kubernetes.io/component: zookeeper}
