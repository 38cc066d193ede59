name: ${name}
config:
  topology.workers: 2
  topology.message.timeout.secs: 3600
  test.lines: ${lines}
  test.results: ${ENV-RESULTS}
includes:
  - {file: /bolts.yaml, resource: true}
spouts:
  - id: python-lines
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [["${runtimes[0]}", lines.py], [line, hard]]
  - id: node-lines
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [["${runtimes[1]}", lines.js], [line, hard]]
streams:
  - {from: python-lines, to: split, grouping: {type: GLOBAL}}
  - {from: node-lines, to: split, grouping: {type: SHUFFLE}}
