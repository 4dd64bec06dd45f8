# Publishes a release for a tag that is v and the version in Cargo.toml.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.names.outputs.image }}
    steps:
    - uses: actions/checkout@v7
      with:
        persist-credentials: false
    - name: Check the tag, and name the image
      id: names
      run: |
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
        if [[ $GITHUB_REF_NAME != "v$version" ]]; then
          echo "::error::The tag is $GITHUB_REF_NAME, and Cargo.toml has version $version."
          exit 1
        fi
        # An image's name has no capitals.
        echo "image=ghcr.io/${GITHUB_REPOSITORY,,}:$version" >>"$GITHUB_OUTPUT"

  # Each platform compiles on a machine of its own kind, so nothing is emulated.
  build:
    needs: names
    strategy:
      matrix:
        include:
        - {runner: ubuntu-24.04, os: linux, arch: amd64}
        - {runner: ubuntu-24.04-arm, os: linux, arch: arm64}
        - {runner: macos-15-intel, os: darwin, arch: amd64}
        - {runner: macos-15, os: darwin, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
    - uses: actions/checkout@v7
      with:
        persist-credentials: false
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
    - run: scripts/dist archive
    - name: Try the archive on a gate that has an expression, and on a host name
      run: |
        tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
        "$RUNNER_TEMP/installgate" lint -f deploy/examples/pinned-upgrade.yaml
        python3 -m http.server --bind 127.0.0.1 --directory dist 8000 >/dev/null 2>&1 &
        "$RUNNER_TEMP/installgate" run --tcp localhost:8000 --budget 2m
        kill $!
    - uses: actions/upload-artifact@v7
      with:
        name: ${{ matrix.os }}-${{ matrix.arch }}
        path: dist/*.tar.gz
        if-no-files-found: error
    - name: Build, try and push this processor's image
      if: matrix.os == 'linux'
      env:
        IMAGE: ${{ needs.names.outputs.image }}-${{ matrix.arch }}
        TOKEN: ${{ github.token }}
      run: |
        make image ENGINE=docker COMPILE=host
        docker run --rm "$IMAGE" --version
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        docker push "$IMAGE"

  publish:
    needs: [names, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
    steps:
    - uses: actions/checkout@v7
      with:
        persist-credentials: false
    - uses: actions/download-artifact@v8
      with:
        path: dist
        merge-multiple: true
    - run: scripts/dist manifests
      env:
        DOWNLOADS: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
    - name: Join the images under one name
      env:
        TOKEN: ${{ github.token }}
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
    - name: Create the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        options=(--verify-tag --notes "The image is $IMAGE.")
        if [[ $GITHUB_REF_NAME == *-* ]]; then options+=(--prerelease); fi
        gh release create "$GITHUB_REF_NAME" "${options[@]}" dist/*
