# An upgrade that must pin a source to the digest that is live, and then remove the Package that tracked it.
# Apply this first. Once `installgate wait freeze --link digest` returns, read .status.captured.digest, create the
# frozen copy with it, and delete the Package.
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: freeze
  namespace: platform
spec:
  budget: 5m
  links:
  # A precondition: with no digest to pin, the upgrade must stop and not wait.
  - name: digest
    budget: 0s
    waitFor:
    - apiVersion: source.toolkit.fluxcd.io/v1
      kind: OCIRepository
      name: packages
      state: Exists
      capture:
        # A revision is TAG@DIGEST, or the digest alone. status.artifact.digest is no use: it is the digest of Flux's
        # own tarball, which the registry does not have.
        digest: >-
          spec.?ref.?digest.orValue('') != ''
          ? spec.ref.digest
          : status.artifact.revision.find('sha[0-9]+:[0-9a-f]+$')
  - name: frozen-copy
    waitFor:
    - apiVersion: source.toolkit.fluxcd.io/v1
      kind: OCIRepository
      name: packages-frozen
      require: spec.ref.digest == gate.captured.digest
  # A reconcile that is in flight can create the Package again, so it must stay away.
  - name: package-removed
    stableFor: 30s
    waitFor:
    - apiVersion: packages.example.com/v1
      kind: Package
      name: legacy
      state: Absent
  # There may be no instances at all.
  - name: instances
    waitFor:
    - apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      selector:
        matchLabels:
          packages.example.com/source: packages-frozen
      minCount: 0
