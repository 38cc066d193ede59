# deploy/dist runs this in a folder that it has laid out.
name: gale
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: Gale
description: A stream-processing cluster that works as Apache Storm does
recommends: [zookeeper]
depends: [passwd]
umask: 0o022
contents:
  - {src: bin/storm, dst: /usr/bin/storm}
  - {src: storm.yaml, dst: /etc/storm/storm.yaml, type: config|noreplace}
  - {src: deploy/debian/zoo.cfg, dst: /etc/storm/zoo.cfg, type: config|noreplace}
  - {src: deploy/systemd/, dst: /lib/systemd/system/}
  - {src: completions/storm.bash, dst: /usr/share/bash-completion/completions/storm}
  - {src: completions/storm.zsh, dst: /usr/share/zsh/vendor-completions/_storm}
  - {src: completions/storm.fish, dst: /usr/share/fish/vendor_completions.d/storm.fish}
  - {src: docs/, dst: /usr/share/doc/gale/}
  - {src: deploy/*.yml, dst: /usr/share/doc/gale/}
  - {src: bin/examples, dst: /usr/lib/gale/examples}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
