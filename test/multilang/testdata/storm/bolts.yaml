bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[python3, -u, split.py], [word]]
    parallelism: 2
  - id: route
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[node, route.js], [word]]
    configMethods:
      - {name: setNamedStream, args: [chosen, [word]]}
    parallelism: 2
  - id: count
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[node, count.js]]
    configMethods:
      - {name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 1]}
streams:
  - {from: split, to: route, grouping: {type: FIELDS, args: [word]}}
  - {from: route, to: count, grouping: {type: ALL}}
  - {from: route, to: count, grouping: {type: DIRECT, streamId: chosen}}
