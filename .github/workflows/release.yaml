# A tag such as v2.0.0 makes a draft release with the archive, the wheels, the npm tarball, the .deb and the image.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    # The oldest system that builds it, so that the bundles ask for the oldest glibc.
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: make dist package
      - name: Check that the tag is this version, and that the archive runs
        run: |
          tar xzf build/dist/*.tar.gz -C /opt --strip-components=1
          test "$(/opt/bin/contextd --version)" = "contextd ${GITHUB_REF_NAME#v}"
          /opt/bin/contextd replay examples/travel.zh.json
      - run: mv build/*.deb build/dist/clients/* build/dist && rmdir build/dist/clients
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/dist

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: |
          image="contextd:${GITHUB_REF_NAME#v}"
          docker build -f k8s/Dockerfile -t "$image" .
          docker run --rm --network=none "$image" replay /usr/share/contextd/examples/support.json
          docker save "$image" | gzip >"contextd-${GITHUB_REF_NAME#v}-image.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: contextd-*-image.tar.gz

  release:
    needs: [packages, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true
      - working-directory: files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sums=$(sha256sum -- *) && echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
