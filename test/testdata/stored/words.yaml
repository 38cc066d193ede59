name: words
config:
  topology.blobstore.map: {greeting: {localname: hello.txt}}
  topology.component.cpu.pcore.percent: 5
spouts:
  - id: wind
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[sh, spout.sh], [word]]
