version: "2"

run:
  allow-parallel-runners: true
  relative-path-mode: gomod
  build-tags: [autoscale, chaos, clients, install, pipelines, releases, watching]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/galestream/gale]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: (_test\.go$|^(internal/network|internal/testenv|test)/)

  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^net\.(Dial|DialTimeout|DialTCP|Dialer|Listen|ListenTCP|ListenConfig)$
          msg: listen and dial through internal/network
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: dot-imports
        - name: error-return
        - name: exported
          arguments: [disableChecksOnMethods, disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

    # The layers, from the top: cmd; the daemons; gale and galetest; worker; connect; topology; zkstate; thriftapi;
    # internal. Each imports only those below it. Tests and their fixtures may reach upwards, to run the real thing.
    depguard:
      rules:
        nimbus:
          list-mode: lax
          files: ["${base-path}/nimbus/**", "!$test"]
          deny:
            - &supervisor {pkg: github.com/galestream/gale/supervisor, desc: only cmd imports a daemon}
            - &ui {pkg: github.com/galestream/gale/ui, desc: only cmd imports a daemon}
            - &drpc {pkg: github.com/galestream/gale/drpc, desc: only cmd imports a daemon}
        supervisor:
          list-mode: lax
          files: ["${base-path}/supervisor/**", "!$test"]
          deny:
            - &nimbus {pkg: github.com/galestream/gale/nimbus, desc: only cmd imports a daemon}
            - *ui
            - *drpc
        ui:
          list-mode: lax
          files: ["${base-path}/ui/**", "!$test"]
          deny: [*nimbus, *supervisor, *drpc]
        drpc:
          list-mode: lax
          files: ["${base-path}/drpc/**", "!$test"]
          deny: [*nimbus, *supervisor, *ui]
        gale:
          list-mode: lax
          files: ["${base-path}/*.go", "${base-path}/galetest/**", "!$test"]
          deny: [*nimbus, *supervisor, *ui, *drpc]
        worker:
          list-mode: lax
          files: ["${base-path}/worker/**", "!$test"]
          deny: &upwards
            - {pkg: github.com/galestream/gale, desc: a layer imports only those below it}
          allow:
            - github.com/galestream/gale/worker
            - github.com/galestream/gale/connect
            - github.com/galestream/gale/topology
            - github.com/galestream/gale/zkstate
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        engine:
          list-mode: lax
          files: ["${base-path}/worker/internal/engine/**", "!$test"]
          deny:
            - {pkg: github.com/galestream/gale/worker/internal/mesh, desc: the engine reaches other workers through its Remote}
            - {pkg: github.com/galestream/gale/zkstate, desc: the engine also runs without a cluster}
            - {pkg: github.com/galestream/gale/thriftapi, desc: the engine also runs without a cluster}
        mesh-and-multilang:
          list-mode: lax
          files: ["${base-path}/worker/internal/mesh/**", "${base-path}/worker/internal/multilang/**", "!$test"]
          deny:
            - {pkg: github.com/galestream/gale/worker/internal/engine, desc: links and children know nothing of the task loop}
            - {pkg: github.com/galestream/gale/topology, desc: links and children know nothing of components}
        checkpoint:
          list-mode: strict # the machines stay pure, so that they can be simulated
          files: ["${base-path}/worker/internal/checkpoint/**", "!$test"]
          allow: [encoding/json$, slices$, time$]
        below-the-runner:
          list-mode: lax
          files: ["${base-path}/worker/internal/{engine,mesh,multilang}/**", "!$test"]
          deny:
            - {pkg: github.com/galestream/gale/worker/internal/runner, desc: a layer imports only those below it}
            - {pkg: github.com/galestream/gale/worker/internal/checkpoint, desc: only the runner drives the protocol}
        flow:
          list-mode: lax
          files: ["${base-path}/internal/flow/**", "!$test"]
          deny:
            - {pkg: github.com/galestream/gale/internal/program, desc: the data plane runs no component}
            - {pkg: github.com/galestream/gale/internal/network, desc: the data plane sends to a Sink}
            - {pkg: net, desc: the data plane sends to a Sink}
        below-flow:
          list-mode: lax
          files: ["${base-path}/internal/flow/track/**", "${base-path}/internal/keyspace/**", "${base-path}/internal/budget/**", "!$test"]
          deny:
            - {pkg: github.com/galestream/gale/internal/flow, desc: a layer imports only those below it}
        connect:
          list-mode: lax
          files: ["${base-path}/connect/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/connect
            - github.com/galestream/gale/topology
            - github.com/galestream/gale/zkstate
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        topology:
          list-mode: lax
          files: ["${base-path}/topology/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/topology
            - github.com/galestream/gale/zkstate
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        # Connectors and transactions use only the public API, so that anybody can write their equal.
        connectors:
          list-mode: lax
          files: ["${base-path}/connect/*/**", "!$test"]
          deny: &machinery
            - {pkg: github.com/galestream/gale/internal, desc: what a connector needs becomes a documented part of topology}
            - {pkg: github.com/galestream/gale/zkstate, desc: a connector keeps its state in a topology.Journal}
            - {pkg: github.com/galestream/gale/thriftapi, desc: a connector does not talk to nimbus}
        transactional:
          list-mode: lax
          files: ["${base-path}/topology/transactional/**", "!$test"]
          deny: *machinery
          allow:
            - github.com/galestream/gale/internal/transaction$ # the stored record, which nimbus and storm read too
        transaction-record:
          list-mode: strict
          files: ["${base-path}/internal/transaction/**", "!$test"]
          allow: [$gostd]
        zkstate:
          list-mode: lax
          files: ["${base-path}/zkstate/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/zkstate
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        thriftapi:
          list-mode: lax
          files: ["${base-path}/thriftapi/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/testenv/**", "!${base-path}/internal/submit/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/internal
        below-the-data-plane:
          list-mode: lax
          files:
            - ${base-path}/internal/**
            - "!${base-path}/internal/{flow,program,submit,testenv,windowing}/**"
            - "!${base-path}/internal/calls/hub/**"
            - "!$test"
          deny:
            - {pkg: github.com/galestream/gale/internal/flow, desc: only program and the rows above it use the data plane}
            - {pkg: github.com/galestream/gale/internal/program, desc: a shared part knows nothing of definitions and plans}
        submit:
          list-mode: lax
          files: ["${base-path}/internal/submit/**", "!$test"]
          deny: *upwards
          allow:
            - github.com/galestream/gale/thriftapi
            - github.com/galestream/gale/internal
        zk-library:
          list-mode: lax
          files: ["!${base-path}/zkstate/**", "!${base-path}/test/**", "!${base-path}/internal/testenv/zktest/**", "!$test"]
          deny:
            - {pkg: github.com/go-zookeeper/zk, desc: only zkstate talks to ZooKeeper}
        thrift-library:
          list-mode: lax
          files: ["!${base-path}/thriftapi/**", "!$test"]
          deny:
            - {pkg: github.com/apache/thrift, desc: only thriftapi speaks Thrift}
        s3-library:
          list-mode: lax
          files: ["!${base-path}/supervisor/internal/keeper/**", "!$test"]
          deny:
            - {pkg: github.com/minio/minio-go, desc: "only supervisors talk to S3, so that no bundle links it"}
