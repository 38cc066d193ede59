# A word count in Python. It needs pystorm: pip install -r requirements.txt
#
#   storm flux --local wordcount.yaml    runs it here, until Ctrl-C
#   storm flux wordcount.yaml            submits it to the cluster
name: python-wordcount

config:
  topology.workers: 2
  wordcount.sentences.per.second: 100

spouts:
  - id: sentences
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs:
      - [python3, sentences.py] # the command, which runs in resources/
      - [sentence] # the fields that it emits

bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs:
      - [python3, split.py]
      - [word]
    parallelism: 2

  - id: count
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs:
      - [python3, count.py]
    configMethods:
      - name: addComponentConfig
        args: [topology.tick.tuple.freq.secs, 2]
    parallelism: 2

streams:
  - from: sentences
    to: split
    grouping:
      type: SHUFFLE

  - from: split
    to: count
    grouping:
      type: FIELDS
      args: [word]
