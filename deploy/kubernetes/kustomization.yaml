# A cluster that outlives the loss of any one pod or node. docs/containers.md says how to make its secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The pods' names, in settings.yaml and in the certificate, have the namespace in them.
namespace: gale
resources:
  - settings.yaml
  - zookeeper.yaml
  - nimbus.yaml
  - supervisor.yaml
  - drpc.yaml
  - ui.yaml
images:
  - name: localhost/gale
    newName: localhost/gale # where you have pushed the image
